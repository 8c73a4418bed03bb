---
minor_changes:
  - AWX - add the setting ``keyfleet_name_prefix``, which starts each name. It defaults to the fleet's group, as before.
  - AWX - an approval expires after ``keyfleet_approval_hours``, a week by default. Set 0 to wait for ever, as before.
  - >-
    revoke - the step ``abort``, and so the AWX template ``readmit``, now also switches the user on. It needs no run of
    ``site`` afterwards.
bugfixes:
  - >-
    AWX - ``apply.yml`` refuses to take over the templates of another inventory or group, unless ``keyfleet_take_over``
    is set.
  - AWX - ``apply.yml`` no longer fails if another organisation has an inventory or a credential of the same name.
  - >-
    AWX - a value in ``keyfleet_template_vars`` becomes the default of its question in the survey, which used to
    override it. Before you apply again, check that setting for consent that you no longer mean to give. A value that
    would still be ignored is refused.
  - >-
    AWX - messages name the template, the survey's answer or the artifact instead of ``-e`` flags and paths in the job's
    directory. A job without a store is told to set ``valkey_fleet_store_host``.
  - AWX - ``readmit`` fails if a store that is committed to the project still has the revocation.
