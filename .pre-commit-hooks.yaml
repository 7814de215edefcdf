- id: mcpdex-audit
  name: mcpdex-client audit
  description: Checks the MCP servers in the project's configuration files. It needs mcpdex-client on the PATH.
  entry: mcpdex-client audit --changed
  # With `rust`, pre-commit would build the registry, which is this repository's main package.
  language: system
  require_serial: true
  files: (mcp[^/]*\.(json|lock|toml)|settings\.json|config\.toml|opencode\.jsonc?|devcontainer\.json|plugin\.json|\.code-workspace)$
