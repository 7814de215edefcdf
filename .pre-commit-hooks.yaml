- id: mcpdex-audit
  name: mcpdex-client audit
  description: Checks the MCP servers in the project's configuration files. It needs mcpdex-client on the PATH.
  entry: mcpdex-client audit
  # With `rust`, pre-commit would build the registry, which is this repository's main package.
  language: system
  pass_filenames: false
  files: (mcp[^/]*\.(json|lock|toml)|settings\.json|config\.toml|opencode\.jsonc?|devcontainer\.json|plugin\.json|\.code-workspace)$
