---
# Empty on purpose: after a refusal that the playbook ignores, there is nothing to apply or to sum up.
[]
