//! Keeps each part's last results in a file, with the machine that gave them.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{churn, claims, create, files, fleet, instant, terraform, usage};

pub struct Results {
    pub instant: Option<Record<instant::Figures>>,
    pub create: Option<Record<Vec<create::Run>>>,
    pub terraform: Option<Record<terraform::Figures>>,
    pub fleet: Option<Record<Vec<fleet::Figures>>>,
    pub claims: Option<Record<claims::Figures>>,
    pub files: Option<Record<Vec<files::Figures>>>,
    pub churn: Option<Record<churn::Figures>>,
}

#[derive(Serialize, Deserialize)]
pub struct Record<T> {
    pub conditions: Conditions,
    pub figures: T,
}

#[derive(Serialize, Deserialize)]
pub struct Conditions {
    pub hardware: String,
}

impl Results {
    pub fn conditions(&self) -> Vec<Option<&Conditions>> {
        fn of<T>(record: &Option<Record<T>>) -> Option<&Conditions> {
            record.as_ref().map(|record| &record.conditions)
        }
        vec![
            of(&self.instant),
            of(&self.create),
            of(&self.terraform),
            of(&self.fleet),
            of(&self.claims),
            of(&self.files),
            of(&self.churn),
        ]
    }

    pub fn is_complete(&self) -> bool {
        self.conditions().iter().all(Option::is_some)
    }
}

pub struct Store(PathBuf);

impl Store {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}: choose other --results", folder.display()))?;
        Ok(Self(folder.canonicalize()?))
    }

    pub async fn record<T: Serialize>(
        &self,
        part: &str,
        run: impl Future<Output = Result<T>>,
    ) -> Result<()> {
        eprintln!("Running the part {part}");
        let figures = run
            .await
            .with_context(|| format!("the part {part} failed"))?;
        let conditions = Conditions {
            hardware: usage::hardware()?,
        };
        let text = serde_json::to_string(&Record {
            conditions,
            figures,
        })?;
        self.write(&format!("{part}.json"), &text).map(drop)
    }

    pub fn load(&self) -> Result<Results> {
        Ok(Results {
            instant: self.read("instant")?,
            create: self.read("create")?,
            terraform: self.read("terraform")?,
            fleet: self.read("fleet")?,
            claims: self.read("claims")?,
            files: self.read("files")?,
            churn: self.read("churn")?,
        })
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn read<T: DeserializeOwned>(&self, part: &str) -> Result<Option<T>> {
        let path = self.0.join(format!("{part}.json"));
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => serde_json::from_slice(&text?).with_context(|| {
                format!("cannot read {}: run the part {part} again", path.display())
            }),
        }
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}
