# Unpacks Debian packages into ./root, with those of their dependencies that the machine lacks.
# apt keeps its lists here too, so nothing outside this folder changes.
mkdir -p lists/partial cache debs
apt="apt-get -qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD/cache -o Debug::NoLocking=1"
$apt update
wanted=$($apt install --simulate --reinstall --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
(cd debs && $apt download $wanted)
for deb in debs/*.deb; do dpkg -x "$deb" unpacked; done
mv unpacked root
