minor_changes:
  - A run shows its plan once, before the first change, and lists hosts with the same steps together.
  - The summary of ``site`` and ``restart`` says what was done on which hosts, and whether the run was partial.
  - A long wait, as for a server that loads its data or a replica that syncs, prints its progress every 15 seconds.
  - With ``--check --diff``, ``site`` shows the diffs that its inspection predicted and the restarts that it would
    make. This works before an adoption too.
  - Several module calls on a host now share one task and one module execution, so a run has fewer tasks, with other
    names. They use the new modules ``valkey_spec``, ``valkey_plan``, ``valkey_apply`` and ``valkey_apply_any``,
    which are internal.
  - The internal filters and the internal lookup ``declaration`` are removed. They were never part of the public
    interface.
  - valkey_info - ``handshake`` and ``probe`` have the new field ``expired``, which is true if the server's certificate
    was rejected because it, or a CA above it, has expired.
  - valkey_info - a task in ``rehearse`` can ask for its ``diff``, and a refusal in ``rehearsal`` has ``cutover`` if a
    user would lose all its passwords at once.
  - valkey_node - the new return value ``changed_users`` names the reserved accounts that changed.
