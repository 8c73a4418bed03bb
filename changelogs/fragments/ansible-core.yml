minor_changes:
  - The collection runs on ansible-core 2.16 and later. An older one is refused in one sentence, before anything else.
security_fixes:
  - A role in a play of your own no longer prints passwords when another part of the same variable is undefined, and
    no longer needs ``rolespec_validate=false``. ``ansible-doc`` lists its variables under the entry point ``variables``.
