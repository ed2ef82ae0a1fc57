#!/bin/sh
# Usage: install-packages.sh NPM STAMP MANIFEST...
# Installs the packages that the bundles need into the stamp's folder. Meson runs this.
set -eu

npm=$1 stamp=$2
shift 2
folder=$(dirname "$stamp")
cp "$@" "$folder"
(cd "$folder" && "$npm" ci --omit=dev --prefer-offline --loglevel=error)
touch "$stamp"
