---
title: keyfleet.valkey
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
keep_fragments: false
notesdir: fragments
output:
  - {file: CHANGELOG.rst, format: rst}
prelude_section_name: release_summary
prelude_section_title: Release Summary
use_fqcn: true
