---
minor_changes:
  - >-
    The new playbook ``access`` shows each user's connections, unused users, and recent denials with the rule that each
    lacks. With ``valkey_access_sample_seconds`` it watches the traffic, proposes rules for each user and for each
    client address of ``default``, and lists what the declared rules would deny. It has a job template in AWX.
