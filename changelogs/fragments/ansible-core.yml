minor_changes:
  - The collection runs on ansible-core 2.16 and later. An older one is refused in one sentence, before anything else.
