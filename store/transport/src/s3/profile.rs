//! Credentials, region and endpoint from the usual AWS variables and files.
//!
//! Nothing here uses the network: hstore never asks an instance's metadata service.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hstore_diagnostic::diagnostic;
use hstore_fs as disk;
use rusty_s3::Credentials;

use crate::{Access, Result, TransportError};

const DEFAULT_REGION: &str = "us-east-1";

pub(super) struct Profile {
    /// `None` for a bucket that anybody may read.
    pub(super) credentials: Option<Credentials>,
    pub(super) region: String,
    pub(super) endpoint: Option<String>,
}

impl Profile {
    /// The location's own settings win over variables, and variables over files.
    pub(super) fn find(access: &Access) -> Result<Self> {
        let variable = |name: &str| {
            access
                .environment
                .get(name)
                .filter(|value| !value.is_empty())
                .cloned()
        };
        let chosen = access.profile.clone().or_else(|| variable("AWS_PROFILE"));
        let file = read_files(chosen.as_deref().unwrap_or("default"), variable)?;
        let from_file = credentials(|name| file.get(&name.to_ascii_lowercase()).cloned());
        let credentials = match access.profile {
            Some(_) => from_file,
            None => credentials(variable).or(from_file),
        };
        if let (Some(name), None) = (&chosen, &credentials) {
            return Err(TransportError::Settings(diagnostic!(
                "the AWS profile `{name}` has no access key",
                hint = "for a role or single sign-on, run `eval \"$(aws configure export-credentials --format env)\"`"
            )));
        }
        let setting = |own: &Option<String>, variables: [&str; 2], key: &str| {
            let from_variable = || variables.into_iter().find_map(variable);
            own.clone()
                .or_else(from_variable)
                .or_else(|| file.get(key).cloned())
        };
        let region = setting(
            &access.region,
            ["AWS_REGION", "AWS_DEFAULT_REGION"],
            "region",
        );
        Ok(Self {
            credentials,
            region: region.unwrap_or_else(|| DEFAULT_REGION.into()),
            endpoint: setting(
                &access.endpoint,
                ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"],
                "endpoint_url",
            ),
        })
    }
}

fn credentials(lookup: impl Fn(&str) -> Option<String>) -> Option<Credentials> {
    let (key, secret) = (
        lookup("AWS_ACCESS_KEY_ID")?,
        lookup("AWS_SECRET_ACCESS_KEY")?,
    );
    Some(match lookup("AWS_SESSION_TOKEN") {
        Some(token) => Credentials::new_with_token(key, secret, token),
        None => Credentials::new(key, secret),
    })
}

/// One profile's keys from both files. The credentials file wins.
fn read_files(
    profile: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for (override_name, name) in [
        ("AWS_CONFIG_FILE", "config"),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
    ] {
        let usual = || Some(PathBuf::from(variable("HOME")?).join(".aws").join(name));
        if let Some(path) = variable(override_name).map(PathBuf::from).or_else(usual) {
            let bytes = disk::optional(fs_err::read(path))?.unwrap_or_default();
            read_section(&String::from_utf8_lossy(&bytes), profile, &mut values);
        }
    }
    Ok(values)
}

pub(crate) fn read_section(text: &str, profile: &str, values: &mut BTreeMap<String, String>) {
    let mut is_inside = false;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let title = title.trim();
            is_inside = title.strip_prefix("profile ").unwrap_or(title).trim() == profile;
        } else if is_inside && let Some((key, value)) = line.split_once('=') {
            values.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(access: &Access, variables: &[(&str, &str)]) -> String {
        let home = tempfile::tempdir().unwrap();
        let config = "[default]\nregion = north\n[profile site]\nregion=south\nendpoint_url = http://s3.test\n";
        let credentials = "\u{feff}[default]\r\naws_access_key_id = usual\r\naws_secret_access_key = s\r\n\
            [site]\r\n# aws_access_key_id = old\r\naws_access_key_id = site\r\naws_secret_access_key = s\r\n";
        disk::write(home.path().join(".aws/config"), config).unwrap();
        disk::write(home.path().join(".aws/credentials"), credentials).unwrap();
        let variables = variables
            .iter()
            .copied()
            .chain([("HOME", home.path().to_str().unwrap())]);
        let environment = variables
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        match Profile::find(&Access {
            environment,
            ..access.clone()
        }) {
            Ok(Profile {
                credentials,
                region,
                endpoint,
            }) => {
                format!("{} {region} {endpoint:?}", credentials.unwrap().key())
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn settings_win_over_variables_and_variables_over_files() {
        let plain = Access::default();
        let site = Access {
            profile: Some("site".into()),
            ..Access::default()
        };
        let keys = [
            ("AWS_ACCESS_KEY_ID", "variable"),
            ("AWS_SECRET_ACCESS_KEY", "s"),
            ("AWS_REGION", "west"),
        ];
        assert_eq!(find(&plain, &[]), "usual north None");
        assert_eq!(find(&plain, &keys), "variable west None");
        assert_eq!(
            find(&plain, &[("AWS_PROFILE", "site")]),
            r#"site south Some("http://s3.test")"#
        );
        assert_eq!(find(&site, &keys), r#"site west Some("http://s3.test")"#);
    }

    #[test]
    fn a_misspelt_profile_is_not_taken_for_no_credentials() {
        let message = find(&Access::default(), &[("AWS_PROFILE", "sight")]);
        assert!(message.starts_with("the AWS profile `sight` has no access key"));
    }
}
