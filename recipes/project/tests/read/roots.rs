use insta::assert_snapshot;

use crate::{files, yaml};

#[test]
fn definitions_are_spliced_and_add_up() {
    let folder = yaml(
        "spack:
  definitions:
  - tools: [make]
  - tools: [ninja]
    when: holds
  - when: fails
    tools: [scons]
  - never: [meson]
    when: fails
  - all: [$tools, $never, zlib]
  - unused: [not a spec!]
    when: not Python
  specs: [$all, zlib]",
    );
    assert_eq!(folder.roots(), ["make", "ninja", "zlib", "zlib"]);
}

#[test]
fn cells_merge_as_constraints() {
    let folder = yaml(
        "spack:
  definitions:
  - compilers: [gcc@12, clang]
  - mpis: [mpich]
  specs:
  - matrix:
    - [$%compilers]
    - [fftw ^zlib]
    - [$^mpis]
    - [+openmp, '']",
    );
    assert_snapshot!(folder.roots().join("\n"), @r"
    fftw+openmp %gcc@12 ^zlib ^mpich
    fftw %gcc@12 ^zlib ^mpich
    fftw+openmp %llvm ^zlib ^mpich
    fftw %llvm ^zlib ^mpich
    ");
}

#[test]
fn exclude_drops_what_satisfies_it() {
    let folder = yaml(
        "spack:
  definitions:
  - broken: ['b%intel']
  specs:
  - matrix:
    - [a@1.2, b]
    - ['%gcc', '%intel']
    - [^mpich@4, ^openmpi]
    exclude: [$broken, 'a@1 ^mpich', 'b ^openmpi@5']",
    );
    assert_snapshot!(folder.roots().join("\n"), @r"
    a@1.2 %gcc ^openmpi
    a@1.2 %intel-oneapi-compilers-classic ^openmpi
    b %gcc ^mpich@4
    b %gcc ^openmpi
    ");
}

#[test]
fn matrices_nest_and_an_empty_row_empties_one() {
    let folder = yaml(
        "spack:
  definitions:
  - none: []
  - pairs:
    - matrix: [[a], [+x, ~x]]
  specs:
  - matrix:
    - [$pairs, {matrix: [[b], ['@1', '@2']]}]
    - [target=zen3]
  - matrix: [[c], [$none]]",
    );
    assert_eq!(
        folder.roots(),
        [
            "a+x target=zen3",
            "a~x target=zen3",
            "b@1 target=zen3",
            "b@2 target=zen3"
        ]
    );
}

#[test]
fn a_spec_may_span_lines_and_quote_flags() {
    let folder = yaml(
        "spack:\n  specs:\n  - hpx@1.9 +mpi\n    cflags='-g -O2'\n    ^boost\n  - lib@git.v2=2.0 langs:=c,go",
    );
    assert_snapshot!(folder.roots().join("\n"), @r#"
    hpx@1.9+mpi cflags="-g -O2" ^boost
    lib@git.v2=2.0 langs:=c,go
    "#);
}

#[test]
fn toolchains_are_written_out() {
    let folder = yaml(
        "spack:
  toolchains:
    mixed:
    - spec: cflags=-O3
    - {spec: '%c=llvm@19', when: '%c'}
    - {spec: '%fortran=gcc', when: '%fortran'}
    plain: '%gcc@12'
  specs: ['hdf5 %mixed ^mpich %plain']",
    );
    assert_snapshot!(folder.roots().join("\n"), @"hdf5 cflags=-O3 %[when=%c] c=llvm@19 %[when=%fortran] fortran=gcc ^mpich %gcc@12");
}

#[test]
fn groups_follow_what_they_need_and_have_their_own_settings() {
    let project = yaml(
        "spack:
  packages:
    c: {prefer: [gcc@12]}
  specs:
  - group: apps
    needs: [compiler]
    matrix: [[a, b]]
    override:
      concretizer: {unify: false}
      packages:
        c: {prefer: [gcc@16]}
  - loose
  - {group: compiler, specs: [gcc@16]}",
    )
    .read();
    let describe = |group: &hstore_project::Group| {
        let mut policy = hstore_solver::Policy::default();
        group.packages.apply(&mut policy);
        let preferred: Vec<_> = policy.packages["c"]
            .prefer
            .iter()
            .map(|rule| rule.value.alternatives[0].to_string())
            .collect();
        format!(
            "{} {} {:?} {}",
            group.name,
            group.roots.len(),
            group.solving.unify,
            preferred.join(" ")
        )
    };
    let groups: Vec<_> = project.groups.iter().map(describe).collect();
    assert_eq!(
        groups,
        [
            "default 1 Always gcc@12",
            "compiler 1 Always gcc@12",
            "apps 2 Never gcc@16 gcc@12"
        ]
    );
}

#[test]
fn hstore_toml_has_the_same_forms() {
    let text = "unify = false
target = 'native'
definitions = [{ mpis = ['mpich', 'openmpi'] }]
roots = ['zlib', { matrix = [['fftw'], ['$^mpis']] }]";
    let folder = files(&[("hstore.toml", text)]);
    assert_eq!(folder.roots(), ["zlib", "fftw ^mpich", "fftw ^openmpi"]);
    assert_eq!(folder.read().settings.to_string(), "target = \"native\"\n");
}

#[test]
fn mistakes_have_a_line() {
    let specs = [
        "[$tool]",
        "[$circle]",
        "['%gcc']",
        "[zlib bzip2]",
        "['zlib@']",
        "[{matrix: [[a@1], ['@2']]}]",
        "[{matrix: [[a]], excludes: [a]}]",
        "[{group: a, needs: [b]}]",
        "[{group: a, needs: [b]}, {group: b, needs: [a]}]",
        "[{group: a}, {group: a}]",
        "\n  - zlib@1.2:",
        "[{matrix: [[a], [$ten], [$ten], [$ten], [$ten], [$ten], [$ten]]}]",
    ];
    let start = "spack:\n  definitions:\n  - tools: [make]\n  - circle: [$circle]\n  - ten: [+a, +b, +c, +d, +e, +f, +g, +h, +i, +j]\n";
    assert_snapshot!(specs.map(|specs| yaml(&format!("{start}  specs: {specs}")).error()).join("\n"), @r"
    spack.yaml:6: there is no definition of `tool`
    hint: there is one of `tools`
    spack.yaml:4: the definition of `circle` refers to itself
    spack.yaml:6: the root `%gcc` names no package
    spack.yaml:6: `zlib bzip2` is 2 specs, not one
    hint: give each its own item, or put `^` before a dependency
    spack.yaml:6: expected a version after `@`
    zlib@
        ^
    spack.yaml:6: the matrix cannot join `a@1` and `@2`: `@1` contradicts `@2`
    spack.yaml:6: unknown key `excludes`
    hint: the keys here are `matrix` and `exclude`
    spack.yaml:6: there is no group `b`
    spack.yaml:6: the needs of `a` lead in a circle
    spack.yaml:6: there is a group `a` already, at spack.yaml:6
    spack.yaml:7: expected a spec or a matrix, found keys with values
    hint: put quotes around a spec that ends with `:` or holds `: `
    spack.yaml:6: this makes more than 100000 specs
    ");
}
