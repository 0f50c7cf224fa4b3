//! Prints the figures as Markdown tables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::Figures;

pub struct Report {
    pub rows: usize,
    pub failures: usize,
    /// For each scene, how far ahead the first server is in each row of CPU time.
    leads: BTreeMap<&'static str, Vec<f64>>,
}

impl Report {
    pub fn start(servers: &[PathBuf]) -> Report {
        let names = servers.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy());
        println!("| Workload | Measure | {} | Ahead |", names.collect::<Vec<_>>().join(" | "));
        println!("| --- | --- |{}", " ---: |".repeat(servers.len() + 1));
        Report { rows: 0, failures: 0, leads: BTreeMap::new() }
    }

    pub fn add(&mut self, scene: &'static str, name: &str, servers: &[Option<Figures>]) {
        let labels = servers.iter().flatten().next().map_or(vec![""], |figures| figures.iter().map(|f| f.0).collect());
        for (index, label) in labels.into_iter().enumerate() {
            let values: Vec<_> = servers.iter().map(|figures| Some(figures.as_ref()?[index].1)).collect();
            let best_peer = values[1..].iter().flatten().copied().reduce(f64::min);
            let ahead = values[0].zip(best_peer).map(|(own, peer)| peer / own).filter(|ratio| ratio.is_finite());
            if let Some(ratio) = ahead.filter(|_| label.starts_with("CPU")) {
                self.leads.entry(scene).or_default().push(ratio);
            }
            let show = |value: f64| if value.is_nan() { String::new() } else { format!("{value:.1}") };
            let cells: Vec<_> = values.iter().map(|value| value.map_or("failed".into(), show)).collect();
            let ahead = ahead.map_or(String::new(), |ratio| format!("{ratio:.2}x"));
            println!("| {name} | {label} | {} | {ahead} |", cells.join(" | "));
        }
        self.rows += 1;
        self.failures += usize::from(servers.iter().any(Option::is_none));
    }

    pub fn summarise(&mut self) {
        let all = self.leads.values().flatten().copied().collect();
        println!("\n| Scene | Rows of CPU time | Least ahead | Median |\n| --- | ---: | ---: | ---: |");
        for (scene, mut leads) in std::mem::take(&mut self.leads).into_iter().chain([("all", all)]) {
            leads.sort_by(f64::total_cmp);
            if let (Some(least), Some(median)) = (leads.first(), leads.get(leads.len().saturating_sub(1) / 2)) {
                println!("| {scene} | {} | {least:.2}x | {median:.2}x |", leads.len());
            }
        }
    }
}
