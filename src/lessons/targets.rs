//! The files that lessons may go into, each with every link resolved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::shelf::Shelf;
use crate::context::files;
use crate::error::{Code, Error, Result};
use crate::hosts::{Catalog, Draft, Known};
use crate::text::line;
use crate::vault::{layout, scope};

impl Shelf<'_> {
    fn catalog(&self) -> Result<Catalog<'_>> {
        Catalog::load(self.brain.context, self.brain.vault.dirs.clone())
    }

    fn owned<'c>(&self, catalog: &'c Catalog<'c>, host: &'c Known) -> Result<Vec<PathBuf>> {
        Draft::new(catalog, &self.brain.device, false)?.instruction_files(host)
    }

    fn all_owned(&self) -> Result<BTreeSet<PathBuf>> {
        let (catalog, mut owned) = (self.catalog()?, BTreeSet::new());
        for host in &catalog.hosts {
            owned.extend(self.owned(&catalog, host)?);
        }
        Ok(owned)
    }

    fn vault_files(&self) -> impl Iterator<Item = PathBuf> {
        let paths =
            self.params.vault_files.iter().map(|name| files::real(&self.brain.vault.path(name)));
        paths.filter(|path| path.is_file())
    }

    /// Every file that may have a block. A denial by the TypeScript o2b forgets its files.
    pub fn known_files(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(self
            .all_owned()?
            .into_iter()
            .chain(self.vault_files())
            .chain(self.approvals.all_targets())
            .collect())
    }

    /// Each of `named` is a host, a file at the vault's root, or a path. Without any, the files that install owns.
    pub fn chosen_files(&self, named: &[String]) -> Result<Vec<PathBuf>> {
        let mut chosen = if named.is_empty() { self.all_owned()? } else { BTreeSet::new() };
        for name in named {
            chosen.extend(self.named_files(name)?);
        }
        if chosen.is_empty() {
            chosen.extend(self.vault_files());
        }
        if chosen.is_empty() {
            return Err(Error::new(
                Code::Refused,
                "there is no instruction file to put the lesson in",
            )
            .help("run `o2b setup`, or name one, such as --target AGENTS.md"));
        }
        Ok(chosen.into_iter().collect())
    }

    fn named_files(&self, name: &str) -> Result<Vec<PathBuf>> {
        let (context, vault) = (self.brain.context, &self.brain.vault);
        let misuse = |why: &str| {
            Error::new(Code::Usage, format!("the target `{}` {why}", line::single(name)))
        };
        if !scope::is_markdown(name) {
            let catalog = self.catalog()?;
            let host =
                catalog.find(name).map_err(|_| misuse("is neither a host nor a .md file"))?;
            let owned = Some(self.owned(&catalog, host)?).filter(|owned| !owned.is_empty());
            return owned.ok_or_else(|| {
                misuse("has no instruction file that install owns")
                    .help("install it, or name a file")
            });
        }
        let is_bare = !name.contains(std::path::is_separator);
        let path =
            files::real(&if is_bare { vault.path(name) } else { context.resolve(Path::new(name)) });
        if [layout::BRAIN, layout::STATE].iter().any(|folder| path.starts_with(vault.path(folder)))
        {
            return Err(misuse("is one of o2b's own files"));
        }
        Ok(vec![path])
    }
}
