//! The shape of every JSON output. A key may be added here, and none may go or change its type.

use std::collections::{BTreeMap, BTreeSet};

use insta::assert_snapshot;
use serde_json::Value;

use crate::site::{Site, recipe};

/// The objects whose keys are names from a recipe or a setting, and not part of the shape.
const MAPS: [&str; 5] = ["build_args", "compilers", "flags", "variables", "variants"];

/// A command, and arguments with which it prints as much as it can. They run in this order.
const QUERIES: [(&str, &str); 34] = [
    ("spec", "--args app cflags=-g"),
    ("realise", "--dry-run app"),
    ("graph", "app"),
    ("lock", ""),
    ("sync", ""),
    ("lock", "--roots"),
    ("outdated", ""),
    ("why", "lib app"),
    ("diff", "app 'app ^lib~shared'"),
    ("search", "lib"),
    ("info", "lib"),
    ("info", "greeting"),
    ("install", "app"),
    ("upgrade", "--dry-run"),
    ("remove", "--dry-run app"),
    ("list", ""),
    ("log", "app"),
    ("profile list", ""),
    ("profile history", ""),
    ("profile diff", ""),
    ("profile path", ""),
    ("profile env", ""),
    ("module refresh", "-p default"),
    ("profile prune", ""),
    ("pin list", ""),
    ("gc", ""),
    ("repo list", ""),
    ("cache list", ""),
    ("cache prune", "cache --older-than 0"),
    ("mirror list", ""),
    ("key list", ""),
    ("host list", ""),
    ("config list", ""),
    ("config path", ""),
];

/// The types that a value has had, and the same for whatever it has held.
#[derive(Default, PartialEq)]
struct Shape {
    plain: BTreeSet<&'static str>,
    items: Option<Box<Shape>>,
    fields: Option<BTreeMap<String, Shape>>,
}

impl Shape {
    fn add(&mut self, value: &Value, is_map: bool) {
        let plain = match value {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Number(_) => "number",
            Value::String(_) => "text",
            Value::Array(items) => {
                let shape = self.items.get_or_insert_default();
                return items.iter().for_each(|item| shape.add(item, false));
            }
            Value::Object(object) => {
                let fields = self.fields.get_or_insert_default();
                for (key, value) in object {
                    let key = if is_map { "*" } else { key };
                    fields
                        .entry(key.into())
                        .or_default()
                        .add(value, MAPS.contains(&key));
                }
                return;
            }
        };
        self.plain.insert(plain);
    }

    fn text(&self) -> String {
        let items = self.items.iter().map(|shape| format!("[{}]", shape.text()));
        let fields = self.fields.iter().map(|fields| {
            let fields = fields
                .iter()
                .map(|(key, shape)| format!("{key}: {}", shape.text()));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        });
        let plain = self.plain.iter().map(ToString::to_string);
        Vec::from_iter(items.chain(fields).chain(plain)).join("|")
    }
}

fn site() -> Site {
    let site = Site::new();
    let source = site.archive("lib", &[("README", "")]);
    let lib = recipe("lib")
        .source("2.0", &source)
        .source("1.0", &source)
        .body(
            "'''A library.'''\nhomepage = 'https://example.org'\nprovides('greeting')\n\
         variant('shared', default=True)\nconflicts('+shared', when='@2.0')",
        );
    site.add(lib);
    site.add(recipe("middle").depends_on("greeting"));
    let app = recipe("app")
        .version("2.0")
        .version("1.0")
        .depends_on("middle")
        .depends_on("lib");
    site.add(app.body("def configure_args(self):\n    return ['--fast']"));
    site.write("hstore.toml", "roots = ['app']");
    site.ok("install app@1");
    site.ok("pin add lib");
    site.ok(&format!(
        "cache add cache --key {}",
        site.ok("key generate ada")
    ));
    site.ok("mirror add sources");
    site
}

#[test]
fn every_output_keeps_its_shape_and_the_manual_names_each_key() {
    let site = site();
    site.ok("realise --no-pin lib@2");
    let mut text = String::new();
    let mut describe = |command: &str, arguments: &str| {
        let stdout = site.run(&format!("{command} --json {arguments}")).stdout;
        let mut shape = Shape::default();
        shape.add(&serde_json::from_str(&stdout).expect(command), false);
        text += &format!(
            "{}\n  {}\n",
            format!("{command} {arguments}").trim(),
            shape.text()
        );
    };
    site.ok("cache push cache app");
    site.ok("remove app");
    for (command, arguments) in QUERIES {
        describe(command, arguments);
    }
    describe("config get", "flush");
    fs_err::create_dir(site.path("home/store/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-stray-1")).unwrap();
    describe("verify", "");
    site.add(recipe("wrong").depends_on("libb"));
    describe("recipe check", "wrong");
    site.write(
        "home/config.toml",
        "packages.lib.externals = [{ spec = 'lib@9', prefix = '/gone' }]",
    );
    describe("doctor", "");
    assert_snapshot!("shapes", text);

    let manual = include_str!("../../../docs/formats.md");
    let keys = regex::Regex::new(r"(\w+): ").unwrap();
    let keys = keys.captures_iter(&text).map(|found| found.extract().1);
    let unnamed: BTreeSet<_> = keys
        .filter(|[key]| !manual.contains(&format!("`{key}`")))
        .collect();
    assert!(unnamed.is_empty(), "docs/formats.md lacks {unnamed:?}");
}

#[test]
fn every_command_that_takes_json_is_covered() {
    let sections = include_str!("../../../docs/commands.md").split("\n## hstore ");
    let commands = sections.filter(|section| section.contains("  --json"));
    let mut commands: BTreeSet<_> = commands
        .filter_map(|section| section.lines().next())
        .collect();
    commands.retain(|command| QUERIES.iter().all(|(known, _)| known != command));
    // The flag is global to all of `config`, and the others need a setting or a fault to describe.
    assert_eq!(
        Vec::from_iter(commands),
        [
            "config",
            "config get",
            "config set",
            "config unset",
            "doctor",
            "recipe check",
            "verify"
        ]
    );
}
