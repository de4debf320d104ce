//! Logins from a `.netrc` file.

/// A user and a password for basic authentication.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: String,
}

/// The login for a host.
///
/// The `default` entry is ignored: recipes name any host they like, and would be sent it.
pub(super) fn find(text: &str, host: &str) -> Option<Login> {
    let mut tokens = tokens(text).into_iter();
    let mut found: Option<Login> = None;
    while let Some(token) = tokens.next() {
        match (token.as_str(), &mut found) {
            ("machine" | "default", Some(_)) => break,
            ("machine", None) => {
                found = tokens
                    .next()?
                    .eq_ignore_ascii_case(host)
                    .then(Login::default)
            }
            ("login", Some(login)) => login.user = tokens.next()?,
            ("password", Some(login)) => login.password = tokens.next()?,
            ("login" | "password" | "account", _) => drop(tokens.next()),
            _ => {}
        }
    }
    found
}

/// The file's words, without comments and macros.
fn tokens(text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut in_macro = false;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        in_macro = !line.is_empty() && (in_macro || line.starts_with("macdef"));
        if !in_macro && !line.starts_with('#') {
            split_words(line, &mut tokens);
        }
    }
    tokens
}

fn split_words(line: &str, words: &mut Vec<String>) {
    let mut characters = line.chars();
    while let Some(first) = characters.find(|character| !character.is_whitespace()) {
        let quoted = first == '"';
        let mut word = if quoted {
            String::new()
        } else {
            first.to_string()
        };
        while let Some(character) = characters.next() {
            match character {
                '"' if quoted => break,
                '\\' if quoted => word.extend(characters.next()),
                space if space.is_whitespace() && !quoted => break,
                _ => word.push(character),
            }
        }
        words.push(word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\u{feff}# machine c login commented\r\n\
        machine a login machine password one\r\n\
        macdef init\r\nmachine c login macro\r\n\r\n\
        machine B\r\n\tlogin bob\r\n\tpassword \"two \\\"words\\\"\"\r\n\
        default login anybody password three\r\n";

    fn login(host: &str) -> Option<String> {
        find(FILE, host).map(|login| format!("{}:{}", login.user, login.password))
    }

    #[test]
    fn each_host_gets_its_own_login() {
        assert_eq!(login("a").unwrap(), "machine:one");
        assert_eq!(login("b").unwrap(), "bob:two \"words\"");
    }

    #[test]
    fn comments_macros_and_the_default_give_none() {
        assert_eq!(login("c"), None);
    }
}
