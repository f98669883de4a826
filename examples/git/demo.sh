#!/bin/sh
# Two coding agents and one branch. It needs git, and picket with a server to reach.
set -eu
agent=$(cd "$(dirname "$0")" && pwd)/agent.sh
cd "$(mktemp -d)"
export GIT_AUTHOR_NAME=Agent GIT_AUTHOR_EMAIL=agent@example.com GIT_COMMITTER_NAME=Agent GIT_COMMITTER_EMAIL=agent@example.com
git init -q --bare app.git
git clone -q app.git a 2>/dev/null
mkfifo a-is-thinking a-may-go-on a-is-done
branch() { echo "The branch has: $(git -C app.git log --format=%s agent/fix-login | paste -sd , -)"; }

picket target add demo git+file:app.git >/dev/null
picket protect demo 'refs/heads/agent/*' --scope 'app/{branch}' >/dev/null
token() { picket token create "$1-$$" --role worker --scope app | awk '$1 == "Token:" {print $2}'; }
a=$(token agent-a) b=$(token agent-b)

(cd a && PICKET_TOKEN=$a exec picket run app/fix-login --ttl 5s -- sh "$agent") 2>a.log &
run=$!
read -r worker <a-is-thinking
branch
kill -STOP $run "$worker"
echo "A is paused, and its lease runs out"

# B has the scope, and has pushed nothing, when A wakes.
PICKET_TOKEN=$b picket run app/fix-login --wait 1m -- sh -ec "
	echo 'B takes over'
	echo 'A wakes, and runs git push --force'
	kill -CONT $worker; echo >a-may-go-on; read -r _ <a-is-done
	grep -A1 '^rejected' a.log | sed 's/epoch [0-9]*/that epoch/'
	git clone -q -b agent/fix-login app.git b
	git -C b commit -q --allow-empty -m 'fix by B'
	git -C b push -q
" 2>b.log
branch
kill -CONT $run
wait $run || echo "A's picket run exits with $?"

picket unprotect demo 'refs/heads/agent/*' >/dev/null
picket target remove demo >/dev/null
rm -rf "$PWD"
