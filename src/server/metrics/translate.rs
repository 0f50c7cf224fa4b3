//! From INFO's figures to Prometheus's.

use std::borrow::Cow;

use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

use super::table::{Lines, METRICS, Row, Source};
use crate::commands::info::{Report, Value};

pub fn families(report: &Report) -> Vec<MetricFamily> {
    let family = |Row(name, kind, source, help): &Row| {
        let mut family = MetricFamily::default();
        family.set_name(format!("keybell_{name}"));
        family.set_help(help.to_string());
        family.set_field_type(*kind);
        family.set_metric(samples(report, *kind, source).filter(|samples| !samples.is_empty())?);
        Some(family)
    };
    METRICS.iter().filter_map(family).collect()
}

fn samples(report: &Report, kind: MetricType, source: &Source) -> Option<Vec<Metric>> {
    Some(match *source {
        Source::Field(name) => vec![sample(kind, report.get(name)?.number()? / units(name), Vec::new())],
        Source::Is(name, text) => vec![sample(kind, (report.get(name)?.to_string() == text).into(), Vec::new())],
        Source::Labels(names) => {
            vec![sample(kind, 1.0, names.iter().filter_map(|name| Some(label(name, report.get(name)?))).collect())]
        }
        Source::Each(ref lines, part) => {
            let of_line = |(name, line): (&str, &Value)| {
                let labels = labels(lines, name.strip_prefix(lines.prefix)?, line)?;
                Some(sample(kind, line.part(part)?.number()? / units(part), labels))
            };
            report.fields().filter_map(of_line).collect()
        }
        Source::Histogram(totals, buckets) => {
            vec![histogram(report.get(totals)?, report.get(buckets)?, units(totals))?]
        }
    })
}

fn sample(kind: MetricType, value: f64, labels: Vec<LabelPair>) -> Metric {
    let mut metric = Metric::from_label(labels);
    if kind == MetricType::COUNTER {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
    }
    metric
}

fn histogram(totals: &Value, buckets: &Value, units: f64) -> Option<Metric> {
    let Value::Group(buckets) = buckets else { return None };
    let bucket = |(name, count): &(Cow<str>, Value)| {
        let bound = name.strip_prefix("le_")?.parse::<u64>().ok()?;
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound as f64 / units);
        bucket.set_cumulative_count(count.number()? as u64);
        Some(bucket)
    };
    let (mut metric, mut histogram) = (Metric::default(), Histogram::default());
    histogram.set_bucket(buckets.iter().filter_map(bucket).collect());
    histogram.set_sample_sum(totals.part("sum")?.number()? / units);
    histogram.set_sample_count(totals.part("count")?.number()? as u64);
    metric.set_histogram(histogram);
    Some(metric)
}

fn labels(lines: &Lines, rest_of_name: &str, line: &Value) -> Option<Vec<LabelPair>> {
    let of_parts = lines.labels.iter().map(|name| Some(label(name, line.part(name)?)));
    lines.rest.map(|name| Some(label(name, rest_of_name))).into_iter().chain(of_parts).collect()
}

fn label(name: &str, value: impl ToString) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.into());
    pair.set_value(value.to_string());
    pair
}

/// How many of a field's units make one of Prometheus's.
fn units(name: &str) -> f64 {
    match name.rsplit('_').next() {
        Some("usec") => 1e6,
        Some("ms") => 1e3,
        _ => 1.0,
    }
}
