//! Makes findings fit to be shown to strangers.

use nix::unistd::{User, getuid};

use super::Finding;

/// Takes the user's home and name, and the credentials in any URL, out of `findings`.
pub(super) fn redact(findings: &mut [Finding]) {
    let home = std::env::home_dir().map(|home| home.display().to_string());
    let user = User::from_uid(getuid()).ok().flatten().map(|it| it.name);
    let user = user.or_else(|| std::env::var("USER").ok());
    for finding in findings {
        let below = finding.details.iter_mut().chain(&mut finding.hints);
        for text in below.chain([&mut finding.summary]) {
            *text = redacted(text, home.as_deref(), user.as_deref());
        }
    }
}

fn redacted(text: &str, home: Option<&str>, user: Option<&str>) -> String {
    let words = Vec::from_iter(text.split(' ').map(without_credentials));
    let mut text = words.join(" ");
    if let Some(home) = home.map(|it| it.trim_end_matches('/')) {
        text = replace_path(&text, home, "~");
    }
    match user {
        Some(user) => replace_path(&text, &format!("/{user}"), "/$USER"),
        None => text,
    }
}

/// This must also work on a URL that does not parse, since an error may quote just such a one.
fn without_credentials(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else {
        return word.to_owned();
    };
    let rest = rest.rsplit_once('@').map_or(rest, |(_, after)| after);
    format!("{scheme}://{}", rest.split('?').next().unwrap_or_default())
}

/// Replaces `path` wherever it does not end in the middle of a name.
fn replace_path(text: &str, path: &str, by: &str) -> String {
    if path.len() < 2 {
        return text.to_owned();
    }
    let mut pieces = text.split(path);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let goes_on = piece.starts_with(|next: char| next.is_alphanumeric() || next == '_');
        replaced += if goes_on { path } else { by };
        replaced += piece;
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_credentials_go_and_the_rest_stays() {
        let text =
            "/home/ada/x, /scratch/ada and /opt/adaptive in https://ada:p/w@d@host/a?token=1";
        assert_eq!(
            redacted(text, Some("/home/ada/"), Some("ada")),
            "~/x, /scratch/$USER and /opt/adaptive in https://host/a"
        );
    }
}
