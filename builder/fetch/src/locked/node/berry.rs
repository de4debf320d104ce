//! The `yarn.lock` of Yarn 2 and later. Its sums are of the zip files that yarn keeps in its cache.

use std::path::Path;

use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_loader::Algorithm;
use serde_json::{Map, Value, json};

use super::settings::expand;
use super::yarn::entries;
use super::{alias, check_plain, not_from_a_registry, platform, split_descriptor};
use crate::checksum::Hasher;
use crate::locked::download::read_settings;
use crate::locked::{
    Contents, Download, Format, Invocation, Lock, Package, Pin, Project, UserSettings, unpinned,
};
use crate::unpack::{Limits, Tree, UnpackError};

/// The user's settings that are passed on.
const SETTINGS: &str = "enableStrictSsl httpProxy httpsCaFilePath httpsProxy npmAlwaysAuth \
    npmAuthIdent npmAuthToken npmRegistries npmRegistryServer npmScopes unsafeHttpWhitelist";

/// The kinds of entry that yarn makes from the source, or from another entry.
const LOCAL: [&str; 5] = ["workspace", "patch", "link", "portal", "file"];

/// A package's origin is the lock's `cacheKey`, such as `10c0`: the format and compression of zips.
pub(in crate::locked) struct YarnBerry;

impl Format for YarnBerry {
    fn read(&self, text: &str, project: &Project<'_>) -> Result<Contents, Diagnostic> {
        let (metadata, entries): (Vec<_>, Vec<_>) = entries(text)
            .into_iter()
            .partition(|entry| entry.descriptor == "__metadata");
        let cache_key = metadata.first().map_or("", |entry| entry.get("cacheKey"));
        if !cache_key.chars().all(|it| it.is_ascii_alphanumeric()) {
            return Err(diagnostic!("`{cache_key}` is not a `cacheKey`"));
        }
        let mut contents = Contents::default();
        for entry in entries {
            let (name, reference) = split_descriptor(entry.get("resolution"));
            let (protocol, version) = reference.split_once(':').unwrap_or_default();
            let mut conditions = entry.get("conditions").split(" & ");
            let is_for_another_machine = conditions.any(|condition| {
                let differs = |(key, ours): &(&str, &str)| {
                    condition.contains(&format!("{key}=")) && !condition.contains(ours)
                };
                platform(project).iter().any(differs)
            });
            if LOCAL.contains(&protocol) || is_for_another_machine {
                continue;
            }
            if protocol != "npm" {
                return Err(not_from_a_registry(name));
            }
            check_plain(name, version)?;
            let sum = entry.get("checksum").rsplit('/').next();
            let sum = sum.and_then(|sum| sum.parse().ok());
            let pin = Pin::File(sum.ok_or_else(|| unpinned(name, version))?);
            (contents.packages).push(Package::new(name, version, cache_key, pin));
        }
        Ok(contents)
    }

    /// Runs `yarn install` on a flat lock of our own, with no settings but the user's registries.
    fn download(&self, download: &mut Download<'_>) -> Result<(), Diagnostic> {
        let mut settings = settings(download.user)?;
        let lock = download.lock;
        let is_allowed = |package: &&Package| download.may_ask(registry_for(package, &settings));
        let wanted = Vec::from_iter(lock.missing().filter(is_allowed));
        let Some(first) = wanted.first() else {
            return Ok(());
        };
        let (mut dependencies, mut lock) = (Map::new(), Map::new());
        // yarn would resolve a lock of an older format anew, and fetch what its entries depend on.
        lock.insert(
            "__metadata".into(),
            json!({"version": u16::MAX, "cacheKey": first.origin}),
        );
        for (number, package) in wanted.iter().enumerate() {
            let Package { name, version, .. } = package;
            let entry = json!({
                "version": version,
                "resolution": format!("{name}@npm:{version}"),
                "languageName": "node",
                "linkType": "hard",
            });
            let (alias, range) = (alias(package, number), format!("npm:{name}@{version}"));
            lock.insert(format!("{alias}@{range}"), entry);
            dependencies.insert(alias, range.into());
        }
        let level = first.origin.split_once('c').map(|(_, level)| level);
        let cache = download.directory().join("cache");
        settings.extend([
            ("cacheFolder".into(), json!(cache)),
            ("compressionLevel".into(), level.unwrap_or("mixed").into()),
            ("enableGlobalCache".into(), true.into()),
            ("enableScripts".into(), false.into()),
            ("enableTelemetry".into(), false.into()),
            ("globalFolder".into(), json!(download.directory())),
        ]);
        let mut yarn = Invocation::new(download.directory());
        let authorities = settings.get("httpsCaFilePath").and_then(Value::as_str);
        yarn.readable.extend(authorities.map(Into::into));
        // JSON is YAML too.
        download.write(".yarnrc.yml", Value::from(settings).to_string())?;
        download.write("yarn.lock", Value::from(lock).to_string())?;
        download.write(
            "package.json",
            json!({"dependencies": dependencies}).to_string(),
        )?;
        download.run(&yarn.with_arguments(&["install", "--mode=skip-build"]))?;
        let mut wanted = wanted.into_iter();
        wanted.try_for_each(|package| download.deliver(package, &cache.join(file_name(package))))
    }

    fn vendor(&self, locks: &[&Lock], directory: &Path) -> Result<(), UnpackError> {
        let mut tree = Tree::new(&directory.join("cache"), Limits::SOURCE)?;
        for (package, file) in locks.iter().flat_map(|lock| lock.files()) {
            let name = file_name(package);
            tree.file(
                Path::new(&name),
                false,
                None,
                &mut fs_err::File::open(file)?,
            )?;
        }
        Ok(())
    }
}

/// What yarn calls a package in its global cache.
fn file_name(package: &Package) -> String {
    let Package {
        name,
        version,
        origin,
        ..
    } = package;
    let of_name = Hasher::sum(Algorithm::Sha512, name.replace(['@', '/'], ""));
    let of_package = Hasher::sum(Algorithm::Sha512, format!("{of_name}npm:{version}"));
    let release = version.split('+').next().unwrap_or(version);
    let name = name.replace('/', "-");
    format!("{name}-npm-{release}-{:.10}-{origin}.zip", of_package.hex())
}

/// From `~/.yarnrc.yml`, and from variables such as `YARN_NPM_REGISTRY_SERVER`.
fn settings(user: &UserSettings) -> Result<Map<String, Value>, Diagnostic> {
    let text = read_settings(user.home.as_ref().map(|home| home.join(".yarnrc.yml")))?;
    let text = expand(&text.unwrap_or_default(), user);
    // The parser's own message would quote the line, which may hold a token.
    let file: Option<Map<String, Value>> = serde_saphyr::from_str(&text)
        .map_err(|_| diagnostic!("your .yarnrc.yml is not a map in YAML"))?;
    let setting = |key: &str| {
        let mut variables = user.variables.iter();
        let is_it = |name: &str| {
            name.replace('_', "")
                .eq_ignore_ascii_case(&format!("yarn{key}"))
        };
        let value = variables
            .find(|(name, _)| is_it(name))
            .map(|(_, value)| json!(value));
        Some((
            key.into(),
            value.or_else(|| file.as_ref()?.get(key).cloned())?,
        ))
    };
    Ok(SETTINGS.split_whitespace().filter_map(setting).collect())
}

fn registry_for<'a>(package: &Package, settings: &'a Map<String, Value>) -> Option<&'a str> {
    const KEY: &str = "npmRegistryServer";
    let scope = package
        .name
        .strip_prefix('@')
        .and_then(|name| name.split_once('/'));
    let scoped = scope.and_then(|(scope, _)| settings.get("npmScopes")?.get(scope)?.get(KEY));
    scoped.or(settings.get(KEY))?.as_str()
}
