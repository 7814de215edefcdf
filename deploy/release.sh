#!/usr/bin/env bash
# Builds an archive with the three binaries, the manual and the deployment files, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/.."

# They are shown by /v0.1/version. The commit's own time keeps the build repeatable.
MCPDEX_GIT_COMMIT="$(git rev-parse HEAD)"
MCPDEX_BUILD_TIME="$(git log -1 --format=%cI)"
export MCPDEX_GIT_COMMIT MCPDEX_BUILD_TIME
cargo build --release --locked --bin mcpdex --bin mcpdex-publisher --bin mcpdex-client

built="$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')/release"
name="$("$built/mcpdex" --version | tr ' ' -)-$(rustc -vV | sed -n 's/^host: //p')"
staging="$(mktemp -d)"
trap 'rm -rf "$staging"' EXIT
mkdir -p "$staging/$name" dist
cp -r "$built/mcpdex" "$built/mcpdex-publisher" "$built/mcpdex-client" README.md LICENSE-* docs "$staging/$name"
cp deploy/mcpdex.service deploy/nginx.conf "$staging/$name"
tar -czf "dist/$name.tar.gz" -C "$staging" "$name"
echo "dist/$name.tar.gz"
