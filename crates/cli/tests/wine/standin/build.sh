#!/usr/bin/env bash
# build.sh FOLDER: puts the stand-in advapi32.dll and tdh.dll, and the tests' target program, in FOLDER.
# A program there uses them under WINEDLLOVERRIDES=advapi32,tdh=n,b.
set -euo pipefail
source=$(realpath "$(dirname "$0")")
cd "$1"
gcc=(x86_64-w64-mingw32-gcc-win32 -O2 -static-libgcc -Wall -Wextra -Werror -D_WIN32_WINNT=0x0A00)

# exports FILE…: a .def line for each function that the files fake.
exports() {
    echo EXPORTS
    grep -ohE 'WINAPI fake_\w+' "$@" | sed -E 's/.*fake_(\w+)/\1=fake_\1/'
}

# Wine's own library serves every other call, under another name.
cp "$(dpkg -L libwine | grep -m1 'x86_64-windows/advapi32\.dll$')" advreal.dll
files=("$source"/{machine,imports,desktop,control,consume,replay,simulate}.c)
exports "${files[@]}" >advapi32.def
forwards=$(x86_64-w64-mingw32-objdump -p advreal.dll |
    sed -nE '/^\[Ordinal\/Name Pointer\] Table/,/^$/s/.*\] ([A-Za-z_]\w+)$/\1/p' |
    grep -vxF -f <(cut -d= -f1 advapi32.def) | sed 's/.*/&=advreal.&/')
echo "$forwards" >>advapi32.def
"${gcc[@]}" -shared "${files[@]}" advapi32.def -o advapi32.dll

exports "$source/tdh.c" >tdh.def
"${gcc[@]}" -shared "$source"/{machine,tdh}.c tdh.def -o tdh.dll

# The target gets a PDB, so that its frames get names the way those of real programs do.
mkdir -p programs
clang --target=x86_64-w64-mingw32 -O1 -g -gcodeview -c "$source/target.c" -o target.o
lld-link /debug /subsystem:console /entry:start /nodefaultlib /out:programs/target.exe target.o \
    "$("${gcc[0]}" -print-file-name=libkernel32.a)"
