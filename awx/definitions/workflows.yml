---
# A node runs the step of its own name, or waits for an approval. The next follows only on success.
# A workflow's answers override those of its nodes, so none may ask for the step.
__keyfleet_workflows:
  - template: rotate_password
    description: Add a password, wait until the clients use it, and remove the old one.
    questions: [user, disconnect]
    nodes:
      - {id: add, then: switch}
      - {id: switch, then: moved}
      - {id: moved, then: remove, approval: "Does every client use the new password?"}
      - {id: remove}

  - template: rotate_ca
    description: Add a CA, move the clients and then the nodes under it, and remove the old one.
    questions: [tls_disconnect]
    nodes:
      - {id: add, then: trusted}
      - {id: trusted, then: switch, approval: "Does every client trust both CAs?"}
      - {id: switch, then: moved}
      - {id: moved, then: remove, approval: "Does every client have a certificate from the new CA?"}
      - {id: remove}
