//! What is needed to get the same results again.

use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::diagnostic::{Error, Result};
use crate::results::{InputFile, Reproduce, StudyText};
use crate::study::Study;

/// Paths are given from the study's folder, so that results do not depend on where it lies.
pub(super) fn reproduce(study: &Study) -> Result<Reproduce> {
    let name = |path: &Path| {
        path.strip_prefix(study.file.folder())
            .unwrap_or(path)
            .display()
            .to_string()
    };
    let texts = [&study.file].into_iter().chain(&study.includes);
    let inputs = study.data_files().into_par_iter().map(|path| {
        let sha256 = sha256(&path).map_err(|error| Error::io("read", &path, &error))?;
        Ok(InputFile {
            file: name(&path),
            sha256,
        })
    });
    Ok(Reproduce {
        gpuplan: env!("CARGO_PKG_VERSION").to_owned(),
        seed: study.seed,
        seeds: study.seeds,
        study: texts
            .map(|file| StudyText {
                file: name(&file.path),
                text: file.text.clone(),
            })
            .collect(),
        set: study.set.clone(),
        inputs: inputs.collect::<Result<_>>()?,
    })
}

fn sha256(path: &Path) -> std::io::Result<String> {
    let mut file = std::fs::File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hasher
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}
