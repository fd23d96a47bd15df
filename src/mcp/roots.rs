//! The folder that the host says its agent works in.
//!
//! Some hosts start their servers in the home folder, and name the open folders as MCP roots.

// The protocol deprecates roots, and hosts still have nothing else.
#![expect(deprecated)]

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rmcp::{Peer, RoleServer};

use crate::env::files;

/// A host that declares roots and then does not answer must not hold up its own call.
const PATIENCE: Duration = Duration::from_secs(2);

/// The host's first root. `None` if it has none, or if the server was started inside one.
pub async fn folder(peer: &Peer<RoleServer>, started_in: &Path) -> Option<PathBuf> {
    peer.peer_info()?.capabilities.roots.as_ref()?;
    let listed = tokio::time::timeout(PATIENCE, peer.list_roots()).await.ok()?.ok()?;
    let folders: Vec<_> = listed.roots.iter().filter_map(|root| path_of(&root.uri)).collect();
    let is_inside = folders.iter().any(|folder| started_in.starts_with(folder));
    folders.into_iter().next().filter(|_| !is_inside)
}

/// The folder of a `file:` URI, if there is one on this machine.
fn path_of(uri: &str) -> Option<PathBuf> {
    let path = percent_decode_str(uri.strip_prefix("file://")?.trim_start_matches("localhost"))
        .decode_utf8()
        .ok()?;
    // `/C:/code` is `C:/code`.
    let path = path.strip_prefix('/').filter(|rest| rest.get(1..2) == Some(":")).unwrap_or(&path);
    Some(files::real(Path::new(path))).filter(|folder| folder.is_dir())
}
