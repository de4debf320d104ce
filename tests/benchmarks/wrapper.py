#!/usr/bin/env python3
"""Gives the same command lines and variables to hstore's compiler wrapper and to Spack's.

Both run a compiler that prints its arguments. Two commands mean the same if they have the same
search paths in the same order, and the same other words in the same order. What differs on purpose
is counted by kind; anything else is printed, and makes the exit status 1.
"""

import argparse
import collections
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

#: Each role of hstore's wrapper, and the name by which Spack's takes that role.
ROLES = {"cc": "cc", "cxx": "c++", "f77": "f77", "fc": "fc", "cpp": "cpp", "ld": "ld"}
FLAG_VARIABLES = [
    f"SPACK_{kind}" for kind in "CPPFLAGS CFLAGS CXXFLAGS FFLAGS LDFLAGS LDLIBS".split()
]
SYSTEM = [
    os.path.join(prefix, name)
    for prefix in ("/", "/usr", "/usr/local")
    for name in ("", "bin", "bin64", "include", "lib", "lib64")
]
FOLDERS = [
    *". .. sub/dir $ORIGIN/../lib /stage/src /stage/b /store/a/lib /store/c/include".split(),
    *"/opt/x /opt/y/lib /usr/lib /usr/lib64/ /usr/include /usr/local/lib /lib".split(),
    "/opt/with space",
]
OPTIONS = """-O2 -g -fPIC -std=c11 -std=gnu99 -Wall -Werror -Werror=format -Werror-implicit -DA=1
-pthread -shared -lm -lz -fopenmp -Wl,--as-needed -Wl,-z,now -Wl,-soname,liba.so.1 b.o libc.a
-Wl,--enable-new-dtags -Wl,--start-group,-lx,--end-group -MD -loopopt=0""".split()
LINKER_OPTIONS = "-shared -lm -lz --as-needed --enable-new-dtags b.o libc.a -E -S".split()


def random_words(choose, is_linker):
    folder = choose.choice(FOLDERS)
    if is_linker:
        paths = [[f"-L{folder}"], ["-L", folder], ["-rpath", folder], [f"--rpath={folder}"]]
        return choose.choice([*paths, *([word] for word in LINKER_OPTIONS)])
    if choose.random() < 0.5:
        return choose.choice([["-o", "out"], ["-D", "C=a b"], [""], *([w] for w in OPTIONS)])
    option = choose.choice(["-I", "-I", "-L", "-L", "-isystem"])
    rpaths = [
        [f"-Wl,-rpath,{folder}"],
        [f"-Wl,-O1,--rpath={folder},-x"],
        ["-Wl,-rpath", f"-Wl,{folder}"],
        ["-Xlinker", "-rpath", "-Xlinker", folder],
        ["-Xlinker", f"-rpath={folder}"],
    ]
    return choose.choice([[option + folder], [option, folder], choose.choice(rpaths)])


def random_line(choose, role):
    groups = [random_words(choose, role == "ld") for _ in range(choose.randrange(12))]
    groups.append(["a.o" if role == "ld" else "a.c"])
    modes = [[]] * 20 + [["-v"], ["--version"], ["-r"], ["-static-pie"]]
    if role != "ld":
        modes += [["-c"]] * 12 + [["-E"], ["-E"], ["-S"], ["-MM"]]
    groups.append(choose.choice(modes))
    choose.shuffle(groups)
    return [word for group in groups for word in group]


def random_flags(choose):
    def flags():
        words = [word for _ in range(choose.randrange(4)) for word in random_words(choose, False)]
        return "" if any(" " in word for word in words) else " ".join(words)

    variables = {name: flags() for name in [*FLAG_VARIABLES, "SPACK_ALWAYS_CPPFLAGS"]}
    variables["SPACK_LDLIBS"] = choose.choice(["", "-lm", "rt -ldl"])
    variables["SPACK_COMPILER_FLAGS_KEEP"] = choose.choice(["", "-Werror*", "-Werror=*|-Werror-*"])
    return variables


def meaning(words, role, links):
    """The search paths, without repeats, and the other words."""
    flat = []
    words = iter(words)
    for word in words:
        if word == "-Xlinker":
            flat.append(f"-Wl,{next(words)}")
        elif word.startswith("-Wl,"):
            flat.extend(f"-Wl,{part}" for part in word.split(",")[1:])
        elif word in ("-I", "-L", "-isystem", "-l"):
            flat.append(word + next(words))
        elif role == "ld" and word.startswith("-rpath"):
            flat.append(f"-Wl,-rpath={word[7:] or next(words)}")
        else:
            flat.append(word)
    found = collections.defaultdict(list)
    flat = iter(flat)
    for word in flat:
        if word == "-Wl,-rpath":
            word = f"-Wl,-rpath={next(flat)[4:]}"
        kind = next((k for k in ("-I", "-isystem", "-L", "-Wl,-rpath=") if word.startswith(k)), "")
        is_for_linker = kind in ("-L", "-Wl,-rpath=") or word.endswith("--disable-new-dtags")
        if (links or not is_for_linker) and not (kind and word in found[kind]):
            found[kind].append(word)
    return {kind: words for kind, words in found.items() if words}


def judge(role, line, variables, ours, theirs):
    """`same`, the reason why the two are meant to differ, or `DIFFERENT`."""
    flags = [variables.get(name, "") for name in [*FLAG_VARIABLES, "SPACK_ALWAYS_CPPFLAGS"]]
    words = line + " ".join(flags).split()
    has_isystem = any(word.startswith("-isystem") for word in words)
    libraries = variables.get("SPACK_LDLIBS", "").split()
    is_odd = any(not w.startswith("-l") and (w.startswith("-") or "/" in w) for w in libraries)
    includes, linking = {"-I", "-isystem"}, {"-L", "-Wl,-rpath=", ""}
    # Each reason, whether it applies, and the parts of a command that it excuses.
    purposes = [
        ("`-v` with an input still compiles and links", "-v" in line, includes | linking),
        ("`-r` gets no RPATH, `ldflags` or library", "-r" in line, includes | linking),
        ("`-static-pie` gets no RPATH", "-static-pie" in words, {"-Wl,-rpath=", ""}),
        ("`-M` gets no RPATH, `ldflags` or library", "-MM" in line, includes | linking),
        ("Fortran gets `-I`, never `-isystem`", role in ("f77", "fc") and has_isystem, includes),
        ("an empty word is dropped from `--version` too", {"", "--version"} <= set(line), {""}),
        ("`ldlibs` may hold other flags and files", is_odd, {""}),
    ]
    differing = {kind for kind in {*ours, *theirs} if ours.get(kind) != theirs.get(kind)}
    verdict = "same"
    for reason, applies, excused in purposes:
        if applies and differing & excused:
            verdict, differing = reason, differing - excused
    return "DIFFERENT" if differing else verdict


class Pair:
    """Both wrappers, set up in a scratch folder."""

    def __init__(self, hstore, script, scratch):
        self.hstore, self.scratch = os.path.abspath(hstore), scratch
        for folder in ("spack", "real"):
            (scratch / folder).mkdir()
        for name in ROLES.values():
            self.write(f"spack/{name}", script.read_text())
            self.write(f"real/{name}", '#!/bin/sh\nprintf "%s\\n" "$@"\n')
        self.variables = {
            "PATH": f"{scratch}/real:/usr/bin:/bin",
            "SPACK_COMPILER_WRAPPER_PATH": f"{scratch}/spack",
            "SPACK_MANAGED_DIRS": '"/stage/"*|"/store/"*',
            "SPACK_SYSTEM_DIRS": "|".join(f'"{path}"|"{path}/"' for path in SYSTEM),
            "SPACK_DTAGS_TO_ADD": "--disable-new-dtags",
            "SPACK_DTAGS_TO_STRIP": "--enable-new-dtags",
            "SPACK_COMPILER_FLAGS_REPLACE": "-Werror-|-Wno-error= -Werror|-Wno-error",
            "SPACK_COMPILER_EXTRA_RPATHS": "/opt/extra",
            "SPACK_COMPILER_IMPLICIT_RPATHS": "/opt/implicit",
            **{f"SPACK_{name}": "x" for name in ("DEBUG_LOG_DIR", "DEBUG_LOG_ID", "SHORT_SPEC")},
            **{f"SPACK_TARGET_ARGS_{name}": f"-m{name}" for name in ("CC", "CXX", "FORTRAN")},
        }
        for kind, leaf in (("INCLUDE", "include"), ("LINK", "lib"), ("RPATH", "lib")):
            self.variables[f"SPACK_STORE_{kind}_DIRS"] = f"/store/a/{leaf}:/store/b/{leaf}"
            self.variables[f"SPACK_{kind}_DIRS"] = f"/opt/external/{leaf}"
        for name in ("CC", "CXX", "F77", "FC"):
            self.variables[f"SPACK_{name}"] = f"{scratch}/real/cc"
            self.variables[f"SPACK_{name}_LINKER_ARG"] = "-Wl,"
            self.variables[f"SPACK_{name}_RPATH_ARG"] = "-Wl,-rpath,"

    def write(self, name, text):
        (self.scratch / name).write_text(text)
        (self.scratch / name).chmod(0o755)

    def run(self, role, line, flags):
        """What each runs: hstore's, then Spack's."""
        called = str(self.scratch / "spack" / ROLES[role])
        theirs = {**self.variables, **flags}
        # A build under hstore quotes each word, and lists the store's folders with the others too.
        ours = dict(theirs)
        for name in FLAG_VARIABLES:
            ours[name] = " ".join(map(shlex.quote, theirs.get(name, "").split()))
        for kind in ("INCLUDE", "LINK", "RPATH"):
            plain = f"SPACK_{kind}_DIRS"
            ours[plain] = f"{theirs[f'SPACK_STORE_{kind}_DIRS']}:{theirs[plain]}"
        for command, env in (([self.hstore, f"--wrap={role}", called], ours), ([called], theirs)):
            output = subprocess.check_output([*command, *line], env=env, cwd=self.scratch)
            yield output.decode().splitlines()


def cases(count, recipes):
    choose = random.Random(1)
    for _ in range(count):
        role = choose.choice(["cc", "cc", "cc", "cxx", "cxx", "f77", "fc", "cpp", "ld"])
        yield role, random_line(choose, role), random_flags(choose)
    for flags in recipes:
        for role in ("cc", "cxx", "fc"):
            yield role, ["-I.", "-O1", "-c", "a.c"], flags
            yield role, ["-L.", "a.o", "-lz", "-o", "a"], flags


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="the binary")
    parser.add_argument("script", type=Path, help="cc.sh of Spack's compiler-wrapper")
    parser.add_argument("--count", type=int, default=2000, help="how many lines to generate")
    parser.add_argument("--flags", type=Path, help="a JSON list of recipes' SPACK_* variables")
    options = parser.parse_args()
    recipes = json.loads(options.flags.read_text()) if options.flags else []
    verdicts = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        pair = Pair(options.hstore, options.script, Path(scratch))
        for role, line, flags in cases(options.count, recipes):
            links = role == "ld" or (role != "cpp" and {"-c", "-E", "-S"}.isdisjoint(line))
            ours, theirs = (meaning(words, role, links) for words in pair.run(role, line, flags))
            verdict = judge(role, line, flags, ours, theirs)
            verdicts[verdict] += 1
            if verdict == "DIFFERENT":
                print(f"{role} {line}\n  {flags}\n  hstore: {ours}\n  Spack:  {theirs}")
    for verdict, count in verdicts.most_common():
        print(f"{count:6}  {verdict}")
    return int("DIFFERENT" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
