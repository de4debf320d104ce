//! A site's own templates for module files.

use insta::assert_snapshot;

use super::site;
use crate::site::Site;

fn stack(template: &str) -> Site {
    let site = site();
    site.write("templates/site.lua", template);
    site.write(
        "spack.yaml",
        "spack:
  specs: [app ^mpich ^lib+fast]
  view: false
  config: {template_dirs: [missing, templates]}
  modules:
    default:
      enable: [lmod]
      arch_folder: false
      roots: {lmod: lua}
      lmod: {hierarchical: false, app: {template: site.lua}}",
    );
    site
}

#[test]
fn a_template_extends_the_default_and_sees_the_spec() {
    let site = stack(
        r#"{% extends "modules/modulefile.lua" %}
{% block header %}
whatis("{{ spec.name | upper }} {{ spec.version.up_to(1) }} in {{ spec.prefix.bin }}")
{% endblock %}
{% block autoloads %}
prereq("site")
{{ super() }}
{% endblock %}
{% block footer %}
  {% if "mpi" in spec and spec.satisfies("^lib+fast") and "+fast" not in spec %}
-- {{ spec["mpi"].name }} {{ spec["lib"].variants.fast.value }} {{ spec.format("{name}-{^lib.version}") }}
  {% endif %}
-- {{ autoload | join(", ") }} {{ spec.name.startswith("a") }} {{ spec.dag_hash() }}
{% endblock %}"#,
    );
    site.ok("sync");
    assert_snapshot!(site.module("lua/app/1.0.lua"), @r#"
    -- Written by hstore.
    whatis("APP 1 in [STORE]/[HASH]-app-1.0/bin")




    prereq("site")
    depends_on("lib/2.0")
    depends_on("mpich/1.0")


    prepend_path("PATH", "[STORE]/[HASH]-app-1.0/bin", ":")
    prepend_path("CMAKE_PREFIX_PATH", "[STORE]/[HASH]-app-1.0", ":")

    -- mpich True app-2.0
    -- lib/2.0, mpich/1.0 True [HASH]
    setenv("_HSTORE_MODULE_[DIGEST]", "[DIGEST]")
    "#);
    assert!(site.told("sync").contains("Unchanged"));
}

#[test]
fn a_template_that_needs_more_fails_before_any_build() {
    let site = stack("");
    let refusal = |template: &str| {
        site.write("templates/site.lua", template);
        site.told("sync")
    };
    let refusals = [
        "{% extends 'modules/modulefile.lua' %}\n{% block footer %}\n{{ spec.package.libs }}\n{% endblock %}",
        "{{ spec.traverse() }}",
        "{{ spec.name | shout }}",
        "{% include '../spack.yaml' %}",
        "{% if %}",
    ];
    assert_snapshot!(refusals.map(refusal).concat(), @r"
    --- stderr
    error: cannot write the module app/1.0: [SITE]/templates/site.lua:3: undefined value: `spec.package.libs` is undefined
      {{ spec.package.libs }}
    hint: a template here runs no Python; docs/modules.md lists the variables and filters that it has
    --- exit 1
    --- stderr
    error: cannot write the module app/1.0: [SITE]/templates/site.lua:1: unknown method: map has no method named traverse
      {{ spec.traverse() }}
    hint: a template here runs no Python; docs/modules.md lists the variables and filters that it has
    --- exit 1
    --- stderr
    error: cannot write the module app/1.0: [SITE]/templates/site.lua:1: unknown filter: filter shout is unknown
      {{ spec.name | shout }}
    hint: a template here runs no Python; docs/modules.md lists the variables and filters that it has
    --- exit 1
    --- stderr
    error: cannot write the module app/1.0: [SITE]/templates/site.lua:1: template not found: tried to include non-existing template '../spack.yaml'
      {% include '../spack.yaml' %}
    hint: `template_dirs` lists [SITE]/missing, [SITE]/templates
    --- exit 1
    --- stderr
    error: cannot write the module app/1.0: [SITE]/templates/site.lua:1: syntax error: unexpected end of block
      {% if %}
    hint: a template here runs no Python; docs/modules.md lists the variables and filters that it has
    --- exit 1
    ");
    assert_eq!(site.ok("list"), "");
}
