//! Reading the tensors of a safetensors file, each when it is asked for.
//!
//! Most of a small model is its table of words, of which one text needs a few rows. So the file
//! stays open, and is never read whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

/// An open safetensors file.
pub struct Weights {
    file: Mutex<File>,
    header: Metadata,
    /// Where the header ends and the numbers begin.
    start: u64,
}

impl Weights {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; size_of::<u64>()];
        file.read_exact(&mut length)?;
        let mut header = Vec::new();
        (&file).take(u64::from_le_bytes(length)).read_to_end(&mut header)?;
        let start = file.stream_position()?;
        Ok(Self { file: Mutex::new(file), header: serde_json::from_slice(&header)?, start })
    }

    pub fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    /// How many rows a tensor has.
    pub fn height(&self, name: &str) -> io::Result<usize> {
        Ok(self.info(name)?.shape.first().copied().unwrap_or(0))
    }

    /// A whole tensor, which must have rows of `width` numbers.
    pub fn tensor(&self, name: &str, width: usize) -> io::Result<Vec<f32>> {
        self.rows(name, 0..self.height(name)?, width)
    }

    /// Some rows of a tensor, which must have rows of `width` numbers.
    pub fn rows(&self, name: &str, rows: Range<usize>, width: usize) -> io::Result<Vec<f32>> {
        let info = self.info(name)?;
        if info.shape.iter().skip(1).product::<usize>() != width || rows.end > self.height(name)? {
            return Err(io::Error::other(format!("{name} has the shape {:?}", info.shape)));
        }
        let offset = info.data_offsets.0 + rows.start * width * size_of::<f32>();
        let mut numbers = vec![0.0; rows.len() * width];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start + offset as u64))?;
        file.read_exact(bytemuck::cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }

    fn info(&self, name: &str) -> io::Result<&TensorInfo> {
        let info = self.header.info(name).filter(|info| info.dtype == Dtype::F32);
        info.ok_or_else(|| io::Error::other(format!("it has no {name} in 32-bit floats")))
    }
}
