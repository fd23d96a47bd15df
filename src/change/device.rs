//! This device's id, which keeps its files and ids apart from those of other devices.
//!
//! Each [`Device`] appends only to files that carry its id, so sync has no log to merge. The id
//! comes from `$O2B_DEVICE_ID` or `config.yaml`, and is generated at the first write.

use super::{Plan, Writer};
use crate::env::Context;
use crate::env::config::Config;
use crate::error::{Code, Error, Result};

/// A device's id. It is empty when the user has asked for one log for all devices.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Device(String);

impl Device {
    /// The id, if one has been chosen or generated yet.
    pub fn known(context: &Context) -> Result<Option<Self>> {
        context
            .env("O2B_DEVICE_ID")
            .or(context.config.get("device_id"))
            .map(Self::parse)
            .transpose()
    }

    /// The id, or one that is not saved yet.
    pub fn known_or_new(context: &Context) -> Result<Self> {
        Self::known(context)?.map_or_else(|| random_hex::<4>().map(Self), Ok)
    }

    pub fn id(&self) -> &str {
        &self.0
    }

    /// The id, generated and saved on first use.
    pub fn ensure(context: &Context, writer: &Writer<'_>) -> Result<Self> {
        if let Some(device) = Self::known(context)? {
            return Ok(device);
        }
        // Another process may have saved one while this one waited for the lock.
        let config = Config::read(&context.dirs.config_file)?;
        if let Some(id) = config.get("device_id") {
            return Self::parse(id);
        }
        let id = random_hex::<4>()?;
        let mut plan = Plan::default();
        plan.rewrite(&config.file, &config.with(&[("device_id", &id)])?);
        writer.commit(plan)?;
        Ok(Self(id))
    }

    fn parse(id: &str) -> Result<Self> {
        let id = id.trim().to_ascii_lowercase();
        if id.is_empty() || Self::is_shard(&id) {
            return Ok(Self(id));
        }
        Err(Error::invalid(format!("the device id {id:?} is not valid"))
            .help("set device_id or O2B_DEVICE_ID to at most 32 letters, digits and hyphens"))
    }

    /// Whether `id` can be the device part of a file name.
    pub fn is_shard(id: &str) -> bool {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        (1..=32).contains(&id.len()) && id.chars().all(allowed) && !id.starts_with("sync-conflict")
    }

    /// `base`, `separator` and this device's id, as in `2026-06-15.a1b2c3d4`. Without an id, only
    /// `base`.
    pub fn tag(&self, base: &str, separator: char) -> String {
        if self.0.is_empty() { base.to_owned() } else { format!("{base}{separator}{}", self.0) }
    }
}

/// `BYTES` random bytes from the operating system, as twice as many hex digits.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::new(Code::Io, format!("cannot get random bytes: {cause}")))?;
    Ok(hex::encode(bytes))
}
