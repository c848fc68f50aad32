#!/usr/bin/env bash
# What it takes to build, lint and test for x86_64-pc-windows-msvc here, with the tests under Wine:
#   . ~/.cache/tracesift-dev/windows/env.sh && cargo test --target x86_64-pc-windows-msvc
# It links MinGW's C runtime in place of Microsoft's: fine for tests, not for releases.
# A set RUSTFLAGS replaces the flags in env.sh; append to CARGO_TARGET_*_RUSTFLAGS instead.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

die() {
    echo "windows.sh: $*" >&2
    exit 2
}

prefix=$(realpath -m "$tools/windows")
[[ $prefix =~ ^[[:alnum:]/._+-]+$ ]] || die "set TRACESIFT_TOOLS to a path of only letters, digits and /._+-"
target=x86_64-pc-windows-msvc
gcc=x86_64-w64-mingw32-gcc-win32
apt_install wine wine64 gcc-mingw-w64-x86-64-win32 clang lld llvm p7zip-full

# The standard library must come from the very release that rustc is.
version=$(rustc -V | cut -d' ' -f2)
sysroot=$(rustc --print sysroot)
if [[ ! -d $sysroot/lib/rustlib/$target ]]; then
    sysroot=$prefix/std-$version
    [[ -d $sysroot/lib/rustlib/$target ]] || conda_install "$sysroot" "rust-std-$target=$version"
fi

# New files below would make Cargo link everything again.
stamp="$sysroot $(sha256sum <"$0")"
[[ $(cat "$prefix/stamp" 2>/dev/null) != "$stamp" ]] || exit 0
mkdir -p "$prefix"/{bin,lib}

# MinGW's import libraries under the names rustc asks for (kernel32.lib and so on).
mingw=$(dirname "$(realpath "$($gcc -print-file-name=libkernel32.a)")")
for archive in "$mingw"/lib*.a; do
    name=${archive##*/lib}
    ln -sf "$archive" "$prefix/lib/${name%.a}.lib"
done

# What Rust's std and compiler expect from Microsoft's runtime and MinGW's lacks.
$gcc -c -x assembler -o "$prefix/lib/glue.o" - <<'END'
.text
.globl __chkstk
__chkstk: jmp ___chkstk_ms
.section .rdata,"dr"
.globl "??_7type_info@@6B@"
"??_7type_info@@6B@": .quad 0
.globl _fltused
_fltused: .long 0
END
printf 'LIBRARY msvcrt.dll\nEXPORTS\n__CxxFrameHandler3\n' >"$prefix/lib/unwind.def"
x86_64-w64-mingw32-dlltool -d "$prefix/lib/unwind.def" -l "$prefix/lib/unwind.lib"

lld=$(rustc --print target-libdir)/../bin/rust-lld
cat >"$prefix/bin/lld-link" <<END
#!/bin/sh
[ "\$1" = -flavor ] && shift 2
start="$mingw/crt2.o"
for arg; do
    case \$arg in @*) tr -d '\\0' <"\${arg#@}" | grep -qx '"/DLL"' && arg=/DLL ;; esac
    [ "\$arg" = /DLL ] && start="$mingw/dllcrt2.o /entry:DllMainCRTStartup"
done
exec "$lld" -flavor link -lldmingw /ignore:4099 /nodefaultlib /libpath:$prefix/lib "\$@" \$start $prefix/lib/glue.o \\
    /alternatename:__image_base__=__ImageBase unwind.lib mingw32.lib mingwex.lib msvcrt.lib kernel32.lib "$($gcc -print-libgcc-file-name)"
END
printf '#!/bin/sh\nexec "%s" -flavor link /lib "$@"\n' "$lld" >"$prefix/bin/lib"
chmod +x "$prefix"/bin/{lld-link,lib}

cargo_var=CARGO_TARGET_X86_64_PC_WINDOWS_MSVC
cat >"$prefix/env.sh" <<END
export ${cargo_var}_LINKER=$prefix/bin/lld-link
export ${cargo_var}_RUNNER=wine
export ${cargo_var}_RUSTFLAGS=--sysroot=$sysroot
export ${cargo_var}_RUSTDOCFLAGS=--sysroot=$sysroot
export CC_${target//-/_}=$gcc
export AR_${target//-/_}=$prefix/bin/lib
export WINEPREFIX=$prefix/wine WINEDEBUG=-all
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d'
END
# shellcheck source=/dev/null
. "$prefix/env.sh"
if [[ ! -f $WINEPREFIX/system.reg ]]; then
    { wine winecfg -v win10 && wineserver -w; } >"$prefix/wine.log" 2>&1 ||
        die "Wine did not start; see $prefix/wine.log"
fi

# Rust's std imports ProcessPrng, which Wine 8 does not have.
prng=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[[ -f $prng ]] || $gcc -shared -o "$prng" -x c - <<'END'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T size) { return RtlGenRandom(data, size); }
END
echo "$stamp" >"$prefix/stamp"
