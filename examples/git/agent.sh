#!/bin/sh
# Agent A. It knows nothing of Picket.
git checkout -q -b agent/fix-login
git commit -q --allow-empty -m 'first try by A'
git push -q -u origin agent/fix-login

echo $$ >../a-is-thinking
read -r _ <../a-may-go-on

git commit -q --allow-empty --amend -m 'stale rewrite by A'
git push --force
echo >../a-is-done
