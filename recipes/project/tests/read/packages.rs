use hstore_project::{DeclaredExternal, Import};
use hstore_solver::{Requirement, Sourced};
use insta::assert_snapshot;

use crate::{Folder, files, interpolation, texts, yaml};

fn externals(folder: &Folder) -> String {
    let describe = |DeclaredExternal { spec, external, .. }: &DeclaredExternal| {
        let mut external = toml::Table::try_from(external).unwrap();
        external.retain(|_, value| !["[]", "{}", "\"\""].contains(&value.to_string().as_str()));
        format!("{spec} {}\n", toml::Value::Table(external))
    };
    folder.steady(
        folder.read().groups[0]
            .packages
            .externals
            .iter()
            .map(describe)
            .collect::<String>(),
    )
}

#[test]
fn requirements_keep_their_form_and_their_line() {
    let folder = yaml(
        "packages:
  all:
    require: '~cuda'
    prefer: ['%clang']
    conflict:
    - {spec: +debug, when: target=zen3}
  mpi:
    require:
    - one_of: [mpich, openmpi]
      message: the network needs it
    - any_of: ['@3:', '@1']
      when: '%gcc'",
    );
    let policy = folder.policy();
    let describe = |Sourced { value, source }: &Sourced<Requirement>| {
        let Requirement {
            alternatives,
            exactly_one,
            when,
            message,
        } = value;
        format!(
            "{source} {:?} one={exactly_one} when=`{when}` {message:?}\n",
            texts(alternatives)
        )
    };
    let lists = [
        &policy.all.require,
        &policy.all.prefer,
        &policy.all.conflict,
        &policy.packages["mpi"].require,
    ];
    assert_snapshot!(folder.steady(lists.into_iter().flatten().map(describe).collect::<String>()), @r#"
    spack.yaml:3 ["~cuda"] one=false when=`` None
    spack.yaml:4 ["%llvm"] one=false when=`` None
    spack.yaml:6 ["+debug"] one=false when=`target=zen3` None
    spack.yaml:9 ["mpich", "openmpi"] one=true when=`` Some("the network needs it")
    spack.yaml:11 ["@3:", "@1"] one=false when=`%gcc` None
    "#);
}

#[test]
fn preferences_go_before_the_defaults() {
    let policy = yaml(
        "packages:
  all:
    target: [zen3, x86_64]
    providers: {mpi: [mvapich2, mpich@4]}
    variants: [+mpi, ~mpi cuda_arch=80]
  trilinos:
    variants: +amesos
      gotype=long_long",
    )
    .policy();
    assert_eq!(
        texts(&policy.providers["mpi"]),
        ["mvapich2", "mpich@4", "openmpi"]
    );
    assert_eq!(policy.all.targets, ["zen3", "x86_64"]);
    assert_eq!(policy.all.variants.to_string(), "+mpi cuda_arch=80");
    assert_eq!(
        policy.packages["trilinos"].variants.to_string(),
        "+amesos gotype=long_long"
    );
}

#[test]
fn externals_in_every_form() {
    let folder = yaml(
        "packages:
  gcc:
    externals:
    - spec: gcc@13.2 languages:='c,c++'
      prefix: /opt/$os/$user/gcc
      modules: [gcc/13]
      extra_attributes:
        compilers: {c: /opt/gcc, cxx: /opt/g++, fortran: null}
        flags: {cflags: -O2 -g}
        extra_rpaths: [~/lib]
        environment:
          set: {LICENCE: 27000}
          prepend_path: {PATH: $SITE/bin}
          unset: [CPATH]
  cmake:
    version: [3.20]
    externals:
    - {spec: cmake%gcc, prefix: tools}
  mpich:
    paths: {mpich@3.1: /opt/mpich}
    modules: {mpich@3.2: cray-mpich}",
    );
    assert_snapshot!(externals(&folder), @r#"
    gcc@13.2 languages:=c,c++ { compilers = { c = "/opt/gcc", cxx = "/opt/g++" }, environment = [{ set = { name = "LICENCE", value = "27000" } }, { prepend = { name = "PATH", separator = ":", value = "site/bin" } }, { unset = { name = "CPATH" } }], extra_rpaths = ["/home/ada/lib"], flags = { cflags = ["-O2", "-g"] }, modules = ["gcc/13"], prefix = "/opt/rhel8/ada/gcc" }
    cmake@3.20 %gcc { prefix = "tools" }
    mpich@3.1 { prefix = "/opt/mpich" }
    mpich@3.2 { modules = ["cray-mpich"] }
    "#);
}

const COMPILERS: &str = "compilers::
- compiler:
    spec: oneapi@=2024.2
    paths: {cc: cc, cxx: CC, f77: ftn, fc: ftn}
    modules: [PrgEnv-intel]
    operating_system: sles15
- compiler:
    spec: clang@15
    paths: {cc: /opt/llvm/bin/clang, cxx: /opt/llvm/bin/clang++, f77: None, fc: }
    environment: []
    flags: {}
";

#[test]
fn old_compilers_become_externals() {
    assert_snapshot!(externals(&yaml(COMPILERS)), @r#"
    intel-oneapi-compilers@=2024.2 { compilers = { c = "cc", cxx = "CC", fortran = "ftn" }, modules = ["PrgEnv-intel"] }
    llvm@15 { compilers = { c = "/opt/llvm/bin/clang", cxx = "/opt/llvm/bin/clang++" }, prefix = "/opt/llvm" }
    "#);
}

#[test]
fn old_compilers_give_way_to_new_ones() {
    let new = "packages:\n  gcc:\n    externals:\n    - {spec: gcc@13, prefix: /usr, extra_attributes: {compilers: {c: /usr/bin/gcc}}}";
    let project = yaml(&format!("{COMPILERS}{new}")).read();
    assert_eq!(project.groups[0].packages.externals.len(), 1);
    assert_eq!(project.ignored_keys.ignored, ["compilers"]);
}

#[test]
fn an_import_parts_externals_from_preferences() {
    let folder = files(&[(
        "packages.yaml",
        "packages:
  all: {providers: {mpi: [mpich]}, compiler: [gcc]}
  mpich:
    buildable: False
    version: [4.10]
    require: [{one_of: [+a, +b]}]
    externals: [{spec: mpich@4.10, prefix: /opt/mpich}]",
    )]);
    let import = Import::read(
        &folder.directory.path().join("packages.yaml"),
        &interpolation(),
    )
    .unwrap();
    assert_eq!(import.externals.len(), 1);
    assert_eq!(import.ignored_keys.ignored, ["packages.all.compiler"]);
    assert_snapshot!(import.preferences, @r#"
    [all.providers]
    mpi = ["mpich"]

    [mpich]
    buildable = false
    version = ["4.10"]

    [[mpich.require]]
    one_of = ["+a", "+b"]
    "#);
}

#[test]
fn mistakes_have_a_line() {
    let settings = [
        "requires: +mpi",
        "package_attributes: {__class__: other}",
        "buildable: never",
        "variants: mpi",
        "require: [{when: +mpi}]",
        "externals: [{prefix: /opt}]",
        "dependencies: [{spec: m4, type: compile}]",
    ];
    assert_snapshot!(settings.map(|line| yaml(&format!("packages:\n  a:\n    {line}")).error()).join("\n"), @r"
    spack.yaml:3: `packages.a.requires` is not supported, and would change what is built
    hint: the keys here are version, variants, target, providers, require, prefer, conflict, buildable, externals, dependencies, package_attributes, missing_libraries, permissions and network
    spack.yaml:3: `__class__` is not an attribute that can be set
    spack.yaml:3: expected true or false, found `never`
    spack.yaml:3: expected variants, such as `+mpi` or `build_type=Debug`, found `mpi`
    spack.yaml:3: expected exactly one of `spec`, `any_of` and `one_of`
    spack.yaml:3: `spec` is missing here
    spack.yaml:3: `compile` is not a dependency type: use build, link, run or test
    ");
}
