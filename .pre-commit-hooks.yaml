# The command is in `args`, so that a user can put --series before it.
- id: gpatch-lint
  name: gpatch lint
  description: Find stray and missing patches, and undeclared dependencies.
  language: python
  entry: gpatch
  args: [lint]
  pass_filenames: false
  always_run: true

- id: gpatch-docs
  name: gpatch docs --check
  description: Check that the fixes' pages are current.
  language: python
  entry: gpatch
  args: [docs, --check]
  pass_filenames: false
  always_run: true

- id: gpatch-refresh
  name: gpatch refresh --check
  description: Check that the patch files hold all the work in the work trees. May fetch upstream.
  language: python
  entry: gpatch
  args: [refresh, --check]
  pass_filenames: false
  files: (^|/)(series\.(toml|lock)|patches/.*\.patch)$
