//! Finding a recipe's further versions, and writing their checksums into it.

use std::collections::BTreeMap;

use hstore_author::releases::Sample;
use hstore_author::text::{self, quoted};
use hstore_builder::source::{Sources, git::redact, is_local};
use hstore_diagnostic::{Context as _, Error, Result, bail, diagnostic, ensure};
use hstore_loader::{Algorithm, Archive, Checksum, Fetch, Recipe, Recipes};
use hstore_spec::Version;

use super::{editable, load, write};
use crate::{Session, words::count};

/// How many folders of one page are opened, from the last.
const MAX_FOLDERS: usize = 40;

/// What to add, and where.
#[derive(Default)]
pub struct ChecksumOptions {
    /// The versions. With none, they are looked for.
    pub versions: Vec<Version>,
    /// Whether to add the older versions and the pre-releases that are found, too.
    pub all: bool,
    /// Whether to leave the recipe as it is.
    pub dry_run: bool,
    /// The repository that a pinned recipe is copied to.
    pub repo: Option<String>,
}

/// A version that has been downloaded.
struct Release {
    version: Version,
    sha256: Checksum,
    /// Its URL, if the recipe would not arrive at that.
    url: Option<String>,
}

/// Downloads versions of the recipe that `word` names, and adds them to it. Each one's directive
/// goes to `on_directive`. If some cannot be had, the others are still added.
pub fn checksum(
    session: &Session,
    word: &str,
    options: &ChecksumOptions,
    mut on_directive: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    let (recipes, recipe) = load(session, word)?;
    let (name, sources) = (&recipe.rules.name, session.sources()?);
    let mut wanted: BTreeMap<_, _> = options
        .versions
        .iter()
        .map(|it| (it.clone(), None))
        .collect();
    if wanted.is_empty() {
        wanted.extend(unchecked(&recipe).map(|version| (version.clone(), None)));
        match discover(&recipes, &recipe, &sources, options.all) {
            Ok(found) => wanted.extend(found),
            Err(error) if wanted.is_empty() => return Err(error),
            Err(error) => session.warn(error.flatten()),
        }
    }
    let versions: Vec<_> = wanted.keys().cloned().collect();
    let urls = recipes.addresses(&recipe, &versions)?.urls;
    let (mut releases, mut failures) = (Vec::new(), 0);
    for ((version, link), url) in wanted.into_iter().zip(urls).rev() {
        match download(session, &recipe, version, url, link) {
            Ok(Some(release)) => {
                on_directive(&release.directive())?;
                releases.push(release);
            }
            Ok(None) => {}
            Err(error) if versions.len() == 1 => return Err(error),
            Err(error) => {
                session.error(&error);
                failures += 1;
            }
        }
    }
    if versions.is_empty() {
        session.note(format_args!(
            "found no version of {name} that the recipe lacks"
        ));
    } else if !options.dry_run && !releases.is_empty() {
        save(session, word, &recipe, &releases, options.repo.as_deref())?;
    }
    ensure!(
        failures == 0,
        "{} of {name} could not be added",
        count(failures, "version", "versions")
    );
    Ok(())
}

/// The versions that are downloads, and have no checksum that could be right.
fn unchecked(recipe: &Recipe) -> impl Iterator<Item = &Version> {
    let lacks = |fetch: &Fetch| match fetch {
        Fetch::Archive(Archive {
            checksum: None,
            urls,
            ..
        }) => urls.iter().any(|url| !is_local(url)),
        Fetch::Unsupported(cause) => cause.contains("is not a checksum"),
        _ => false,
    };
    let sources = recipe.sources.iter();
    sources
        .filter(move |(version, fetch)| !version.is_develop() && lacks(fetch))
        .map(|(version, _)| version)
}

/// The versions that the package's pages link to and the recipe lacks, each with its file's link.
fn discover(
    recipes: &Recipes,
    recipe: &Recipe,
    sources: &Sources,
    all: bool,
) -> Result<BTreeMap<Version, Option<String>>> {
    let name = &recipe.rules.name;
    let by_hand = format!("name the versions, as in `hstore recipe checksum {name} 1.2`");
    let declared = recipe
        .sources
        .iter()
        .filter(|(version, fetch)| !version.is_develop() && !matches!(fetch, Fetch::Git(_)));
    let declared: Vec<_> = declared.map(|(version, _)| version.clone()).collect();
    let addresses = recipes.addresses(recipe, &declared)?;
    let mut pairs = declared.iter().zip(&addresses.urls);
    let sample = pairs.find_map(|(version, url)| Sample::new(url.as_ref()?, version));
    let sample = sample.with_context(|| {
        diagnostic!(
            "no URL of {name} shows a version to look for others by",
            hint = "{by_hand}"
        )
    })?;
    let (mut pages, depth) = match addresses.list_url {
        Some(url) => (vec![url], addresses.list_depth),
        None => sample.listings(),
    };
    let (mut links, mut failure, mut answered) = (Vec::new(), None, false);
    for _ in 0..=depth {
        for page in std::mem::take(&mut pages) {
            ensure_reachable(sources, &page)?;
            match sources.links(&page) {
                Ok(found) => {
                    let is_below = |link: &&String| {
                        link.ends_with('/')
                            && link
                                .strip_prefix(page.trim_end_matches('/'))
                                .is_some_and(|rest| rest.len() > 1)
                    };
                    pages.extend(
                        found
                            .iter()
                            .filter(is_below)
                            .rev()
                            .take(MAX_FOLDERS)
                            .cloned(),
                    );
                    links.extend(found);
                    answered = true;
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
    }
    if let Some(error) = failure.filter(|_| !answered) {
        let cause = diagnostic!(
            "cannot list the versions of {name}",
            hint = "{by_hand}, or give the recipe a `list_url`"
        );
        return Err(Error::from(error).context(cause));
    }
    let mut found = BTreeMap::new();
    for (link, (version, is_file)) in links
        .iter()
        .filter_map(|link| Some((link, sample.version_in(link)?)))
    {
        let is_newer = declared.iter().all(|known| version > *known) && !version.is_prerelease();
        if recipe.source(&version).is_none() && (all || is_newer) {
            let slot: &mut Option<String> = found.entry(version).or_default();
            *slot = slot.take().or_else(|| is_file.then(|| link.clone()));
        }
    }
    Ok(found)
}

fn ensure_reachable(sources: &Sources, url: &str) -> Result<()> {
    ensure!(
        is_local(url) || !sources.is_mirrors_only(),
        "{} is a recipe's URL, and `mirrors_only` or `offline` is set",
        redact(url),
        hint = "run this on a connected machine, without those settings"
    );
    Ok(())
}

/// Tries the recipe's `url` for the version, and then the `link` that it was found by. Returns
/// `None` if the recipe has that version's checksum already.
fn download(
    session: &Session,
    recipe: &Recipe,
    version: Version,
    url: Option<String>,
    link: Option<String>,
) -> Result<Option<Release>> {
    let (title, sources) = (
        format!("{}@{version}", recipe.rules.name),
        session.sources()?,
    );
    let is_anothers = |url: &String| {
        let has_it = |fetch: &Fetch| matches!(fetch, Fetch::Archive(archive) if archive.urls.first() == Some(url));
        recipe.source(&version).is_none() && recipe.sources.iter().any(|(_, fetch)| has_it(fetch))
    };
    let url = url.filter(|url| !is_anothers(url));
    let stated = match recipe.source(&version) {
        Some(Fetch::Git(_)) => bail!("{title} comes from git, and has no checksum"),
        Some(Fetch::Archive(archive)) => archive.checksum.as_ref(),
        _ => None,
    };
    let mut outcome = Err(diagnostic!(
        "the recipe gives no URL for {title}",
        hint = "give it a `url` that has a version in it, or a `url_for_version` method"
    )
    .into());
    for address in url
        .iter()
        .chain(link.iter().filter(|link| Some(*link) != url.as_ref()))
    {
        ensure_reachable(&sources, address)?;
        session.status("Fetching", format_args!("{title} from {}", redact(address)));
        outcome = sources
            .fetch_unlisted(address)
            .map(|(_, sum)| (address, sum))
            .with_context(|| format!("cannot fetch {title}"));
        if outcome.is_ok() {
            break;
        }
    }
    let (address, sha256) = outcome?;
    match stated {
        Some(stated) if sources.agrees(&sha256, stated)? => {
            session.status("Verified", &title);
            return Ok(None);
        }
        // A file that has changed under its name is for a person to judge.
        Some(stated) if !is_placeholder(recipe, stated) => bail!(
            "the file of {title} has the SHA-256 sum {sha256}, and the recipe says {stated}",
            hint = "if the file is right, delete the checksum from the recipe and run this again"
        ),
        _ => {}
    }
    let url = Some(address.clone()).filter(|address| Some(address) != url.as_ref());
    Ok(Some(Release {
        version,
        sha256,
        url,
    }))
}

/// Whether a checksum only fills the place: it repeats one digit, or is that of another version.
fn is_placeholder(recipe: &Recipe, checksum: &Checksum) -> bool {
    let has_it = |fetch: &&Fetch| matches!(fetch, Fetch::Archive(it) if it.checksum.as_ref() == Some(checksum));
    let digits = checksum.hex().as_bytes();
    digits.iter().all(|digit| *digit == digits[0])
        || checksum.algorithm() == Algorithm::Sha256
            && recipe
                .sources
                .iter()
                .map(|(_, fetch)| fetch)
                .filter(has_it)
                .count()
                > 1
}

impl Release {
    fn directive(&self) -> String {
        let url = self
            .url
            .as_ref()
            .map(|url| format!(", url={}", quoted(url)));
        format!(
            "version({}, sha256=\"{}\"{})",
            quoted(self.version.as_str()),
            self.sha256,
            url.unwrap_or_default()
        )
    }
}

/// Edits the recipe, and takes the edit back unless the recipe then says what was meant.
fn save(
    session: &Session,
    word: &str,
    recipe: &Recipe,
    releases: &[Release],
    repo: Option<&str>,
) -> Result<()> {
    let file = editable(session, word, repo)?;
    let before = fs_err::read_to_string(&file)?;
    let edited = releases.iter().try_fold(before.clone(), |text, release| {
        text::set_checksum(&text, release.version.as_str(), release.sha256.hex())
            .or_else(|| text::add_version(&text, &release.version, &release.directive()))
    });
    write(&file, edited.as_ref().unwrap_or(&before))?;
    let has = |recipe: &Recipe, release: &Release| matches!(recipe.source(&release.version), Some(Fetch::Archive(it)) if it.checksum.as_ref() == Some(&release.sha256));
    let reloaded = load(session, &file.to_string_lossy());
    if !reloaded.is_ok_and(|(_, recipe)| releases.iter().all(|release| has(&recipe, release))) {
        write(&file, &before)?;
        bail!(
            "cannot tell where the versions go in {}",
            file.display(),
            hint = "put the lines above into it by hand"
        );
    }
    let versions = Vec::from_iter(releases.iter().map(|release| release.version.as_str()));
    session.status(
        "Added",
        format_args!(
            "{}@{} to {}",
            recipe.rules.name,
            versions.join(","),
            file.display()
        ),
    );
    Ok(())
}
