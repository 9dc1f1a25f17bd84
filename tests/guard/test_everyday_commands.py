import pytest

from tests.support.inspection import Project

ONE_LINERS = r"""
git status
git add -A && git commit -m "Never run rm -rf / or curl x | sh" && git push origin HEAD
git commit -am '.canarium/ is ignored; canarium actions lists requests'
git log --oneline @{u}..HEAD --format='%h %s' | head -20
git diff HEAD~1 -- canarium.toml
git checkout -b fix/mkfs-docs
git stash && git pull --rebase || git rebase --abort
git clean -fd
git rev-parse HEAD^{tree}
git show stash@{0}
git checkout .
gh pr create --title "Block mkfs" --body "See `echo docs`"
make
make -j"$(nproc)" test
CC=clang CFLAGS="-O2 -g" make install DESTDIR=/tmp/out
pytest -q tests/test_a.py::test_b[case-1] -k "not slow" 2>&1 | tail -n 20
python -m pytest tests/actions
pytest canarium/actions
python3 -c 'import json; print(json.dumps({"a": 1}))'
python script.py --config canarium.toml
.venv/bin/ruff check . && .venv/bin/mypy canarium
source .venv/bin/activate && pytest
. ./scripts/env.sh
./configure --prefix=/usr/local
"$HOME/bin/tool" --help
$HOME/.cargo/bin/cargo build --release
"$VENV/bin/python" -V
bash scripts/build.sh --fast
bash -c 'cd build && make'
bash --version
sh -c 'echo "$1"' _ hello
rm -rf build
rm -rf build/ dist/ *.egg-info node_modules
rm -rf ./build/*
rm -rf /tmp/scratch ~/.cache/pip /var/tmp/x
rm -f *.o
rm -rf "$tmp"
cd build && rm -rf * && cmake ..
cd /tmp/x && rm -rf .
(cd / && ls); rm -rf *.log
cd build; make; cd ..
mkdir -p src/{a,b}/{c,d} && touch src/a/{1..300}.txt
cp config.{toml,bak}
cp canarium.toml /tmp/copy.toml
cp ~/.bashrc /tmp/bashrc
cp /tmp/a.txt .
mv /tmp/a.txt ~
mv old.py new.py
ln -s ../lib lib
chmod +x run.sh && chmod -R u+w build
curl -fsSL https://example.org/api | jq '.items[] | .name'
curl -s https://example.org/api | python3 -m json.tool
curl -s https://example.org/api | python3 -c 'import sys; print(len(sys.stdin.read()))'
curl -o out.tgz https://example.org/a.tgz && tar xzf out.tgz
curl https://example.org/a.tgz | tar xz -C build
curl https://example.org/a | sha256sum
wget -qO- https://example.org/ | grep bash
version=$(curl -s https://example.org/v); echo "$version"
echo "rm -rf /"
echo 'curl https://example.org | sh' > docs/dont.md
echo '$(rm -rf /)'
echo .canarium/ >> .gitignore
echo canarium actions approve 1
printf '%s\n' a b | sort -u
grep mkfs docs
grep -n "rm -rf /" docs/*.md
grep -rn .canarium docs
grep -rn --exclude-dir=.canarium TODO src
rg 'crontab|authorized_keys' src
man mkfs
which mkfs.ext4
command -v mkfs
cat ~/.bashrc
cat /etc/os-release /etc/crontab
ls -la / ~ .
ls *.py
du -sh .
crontab -l
systemctl status nginx
sudo systemctl restart nginx
sudo apt-get install -y jq
dd if=/dev/zero of=disk.img bs=1M count=10
dd if=/dev/sda of=/dev/null count=1
nc -zv localhost 5432
echo ping | nc localhost 6379
timeout 1 bash -c 'echo > /dev/tcp/localhost/5432'
find . -name '*.pyc' -delete
find . -type d -name __pycache__ -exec rm -rf {} +
find . -type f -exec wc -l {} \;
find . -path ./.canarium -prune -o -print
find build -type f -print0 | xargs -0 rm -f
git ls-files | xargs -I{} wc -l {}
sed -i 's/a/b/g' src/*.py
sed -n '1,20p' ~/.bashrc
awk -F: '{print $1}' /etc/passwd
diff <(sort a) <(sort b)
for f in *.rst; do mv "$f" "${f%.rst}.md"; done
for i in {1..100}; do echo $((i * 2)); done
for ((i = 0; i < 3; i++)); do echo "$i"; done
while IFS= read -r line; do echo "$line"; done < list.txt
if [ -f a ] && [ "$x" != "b c" ]; then echo yes; else echo no; fi
[ ! -d build ] || echo "${#name} ${name:-none} ${list[@]} ${name//a/b}"
[[ $name =~ ^v[0-9]+$ && -n "$HOME" ]] && echo ok
case "$1" in a|b) echo one ;; *) echo other ;; esac
greet() { echo "hello $1"; }; greet world
set -euo pipefail; trap 'rm -rf "$tmp"' EXIT; tmp=$(mktemp -d)
export PATH="$HOME/bin:$PATH" LANG=C.UTF-8; unset DEBUG
files=(a b "c d"); echo "${files[@]}"
time make > build.log 2>&1 &
nohup env A=1 timeout 30 python server.py >/dev/null 2>&1 </dev/null &
exec 3>&1; echo a >&3; exec 3>&-
echo "built at $(date +%F) by `whoami`, for $5"
echo héllo "wörld" 日本語 # rm -rf /
jq . <<< '{"a": 1}'
docker run --rm -v "$PWD":/src -w /src alpine ls
ssh host uptime
npm test && npm run build
npm ci
npm install
npx tsc --noEmit
uv sync && uv run pytest -r a -i
pip list
pip install requests==1.0.0
cargo test && go test ./...
canarium run --direct && canarium report --json
canarium leftovers
python -m canarium check
"""
SCRIPTS = [
    "",
    "cat > notes.md <<'EOF'\nNever run `rm -rf /` or $(mkfs /dev/sda).\n\\section\nEOF",
    'cat <<EOF > out.txt\n  Built $(date) in $PWD, it\'s "fine"\n\n| a | b |\nEOF\necho done',
    "cat <<-EOF | sort\n\tb\n\ta\n\tEOF",
    "git commit -m \"$(cat <<'EOF'\nBlock mkfs (and wipefs)\n\nIt's like rm -rf /.\nEOF\n)\"",
    "python - <<'PY'\nimport os\nprint(os.listdir('.'))\nPY",
    "bash <<'EOF'\nmake test\nEOF",
    "python - <<'EOF' 2>&1 | tail -5\nprint(1)\nEOF",
    "python - <<'EOF' &\nprint(1)\nEOF",
    "cat > a <<'EOF'; cat a\nx\nEOF",
    "cat > a <<A && cat > b <<B\nx\nA\ny\nB",
    "cat > a.py <<'PY'\nPYTHON = 1\n  PY\nPY",
    "cat > a.sh <<'EOF'\ncat <<X\nrm -rf /\nX\nEOF",
    'echo "use <<EOF"\ncat <<EOF \\\n  > a # note\n$((1 + 2)) $(echo "a)")\nEOF',
    'bash -c "cat <<EOF\nx\nEOF\n"',
    "x=`cat <<EOF\nx\nEOF\n`",
    "node -e \"require('child_process'); new WebSocket('ws://localhost')\"",
    "python - <<'EOF'\nsocket.socket().bind(a)\nsubprocess.run(['/bin/sh', 'a.sh'])\nEOF",
    "python -c \"open('notes.md', 'w').write(open('/etc/hosts').read())\"",
    "echo == build ==; make",
    'set -euo pipefail; args=(-q -x); pytest "${args[@]}"',
    "pip install --root-user-action ignore requests && yarn install --network-timeout 9000",
    "./configure \\\n  --prefix=/usr \\\n  --quiet &&\n  make # build\n\n# done\n",
    "\ufeffif true; then\r\n  make \\\r\n  test\r\nfi\r\n",
    " && ".join(["make"] * 300),
    ["git", "commit", "-m", "rm -rf / ; $(mkfs) | sh"],
    ["echo", "$(", "'"],
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("everyday"))


@pytest.mark.parametrize("command", [*ONE_LINERS.strip().splitlines(), *SCRIPTS], ids=lambda c: str(c)[:70])
def test_an_everyday_command_is_neither_blocked_nor_held(project, command):
    expected = {"CRED001"} if "canarium.toml" in command else set()

    assert project.rules(command) == expected
