//! One id, `host/path`, for every spelling of a remote's URL.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;

use super::ssh;
use crate::env::Context;
use crate::text::line;

/// The id of the repository at `url`, the same over HTTPS and SSH and with no credentials. `None`
/// for a local path.
pub fn id(context: &Context, url: &str) -> Option<String> {
    let (host, path) = split(url)?;
    let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
    let host = is_ssh.then(|| ssh_host(context, host)).flatten().unwrap_or_else(|| host.to_owned());
    Some(canonical(&join(&host, &percent_decode_str(path).decode_utf8_lossy())))
}

/// The id that `url` gives with no alias resolved, and no forge's spellings known.
pub fn id_as_written(url: &str) -> Option<String> {
    split(url).map(|(host, path)| join(host, path))
}

/// Whether the `stored` id is another spelling of `id`. It may end in what a comment behind the URL
/// left there: `.git`, or the comment itself.
pub fn spells(stored: &str, id: &str) -> bool {
    let is_leftover =
        |rest: &str| rest == ".git" || rest.starts_with(".git-") || rest.starts_with("---");
    let name = |id| str::rsplit(id, '/').next();
    stored.strip_prefix(id).is_some_and(is_leftover)
        || (name(stored) == name(id) && canonical(stored) == id)
}

/// `id` with only harmless characters. Ids appear in headings and in an agent's context, and a
/// folder can be named anything.
pub fn plain(id: &str) -> String {
    line::single(id).replace(|c: char| !c.is_alphanumeric() && !"@/._~+-".contains(c), "-")
}

/// The host and the path of `url`.
fn split(url: &str) -> Option<(&str, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?,
        // `git@host:path`, but not `C:\path` or `../a:b`
        None => url.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?,
    };
    Some((authority.rsplit('@').next()?.split(':').next()?, path.split(['?', '#']).next()?))
}

fn join(host: &str, path: &str) -> String {
    plain(&format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
}

/// The name that `~/.ssh/config` gives for `alias`. An address in place of a name that has a domain
/// is only this machine's way there.
fn ssh_host(context: &Context, alias: &str) -> Option<String> {
    ssh::host_name(&context.dirs.home, alias)
        .filter(|name| !alias.contains('.') || name.parse::<IpAddr>().is_err())
}

/// One spelling for the forges that have several.
fn canonical(id: &str) -> String {
    let parts: Vec<_> = id.split('/').collect();
    let azure = |organisation: &str, project: &str, name: &str| {
        format!("dev.azure.com/{organisation}/{project}/{name}")
    };
    let organisation = parts[0].strip_suffix(".visualstudio.com");
    match (&parts[..], organisation) {
        (
            ["ssh.dev.azure.com" | "vs-ssh.visualstudio.com", "v3", organisation, project, name]
            | ["dev.azure.com", organisation, project, "_git", name],
            _,
        ) => azure(organisation, project, name),
        (["dev.azure.com", organisation, "_git", name], _) => azure(organisation, name, name),
        ([_, "_git", name] | [_, "defaultcollection", "_git", name], Some(organisation)) => {
            azure(organisation, name, name)
        }
        ([.., project, "_git", name], Some(organisation)) => azure(organisation, project, name),
        // Bitbucket Server has `scm` in its HTTPS paths alone.
        ([host, "scm", project, name] | [host, "bitbucket" | "stash", "scm", project, name], _) => {
            format!("{host}/{project}/{name}")
        }
        ([host, path @ ..], _) => {
            let host = ["ssh.", "altssh.", "www."]
                .iter()
                .find_map(|door| host.strip_prefix(door).filter(|rest| rest.contains('.')))
                .unwrap_or(host);
            [&[host], path].concat().join("/")
        }
        ([], _) => String::new(),
    }
}
