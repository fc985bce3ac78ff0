#!/usr/bin/env bash
# The package as users get it: linted, then installed outside the checkout from the tarball and from a git URL
# (which sees only what is committed). From each, a protected app serves, `spillway ladder` measures it,
# and a library that uses it compiles with declarations.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$checkout"
rm -rf dist
npm pack --silent --pack-destination "$scratch" >/dev/null
tarball=$(echo "$scratch"/*.tgz)
npx publint run --strict "$tarball"
npx attw --profile esm-only "$tarball"

try() {
  mkdir "$scratch/$1"
  cd "$scratch/$1"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --no-audit --no-fund --loglevel error "$2" hono@4 @hono/node-server
  cp "$checkout/scripts/use-package.mjs" "$checkout/scripts/use-types.ts" .
  node use-package.mjs
  "$checkout/node_modules/.bin/tsc" use-types.ts --declaration --emitDeclarationOnly --module nodenext \
    --strict --exactOptionalPropertyTypes --skipLibCheck
  echo "Installed from the $1, it works."
}

try tarball "$tarball"
try repository "git+file://$checkout"
