//! The metrics port: `/metrics` for Prometheus, and `/ready` for load balancers and orchestrators.

mod table;
mod translate;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use prometheus::TextEncoder;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::strangers::Strangers;
use crate::commands::info::{self, Report, Section, Value};
use crate::engine::Engine;

pub const MAX_EXCHANGES: usize = 64;
static EXCHANGES: Strangers = Strangers::new();
/// For a whole exchange.
const PATIENCE: Duration = Duration::from_secs(10);
/// For the keyspace, which a long script may hold.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const LARGEST_REQUEST: usize = 16 * 1024;

/// Answers one request.
pub fn serve(engine: Arc<Engine>, stream: TcpStream) {
    let exchange = tokio::spawn(async move {
        let service = service_fn(async |request| Ok::<_, Infallible>(respond(&engine, request).await));
        let mut http = http1::Builder::new();
        http.keep_alive(false).half_close(true).max_buf_size(LARGEST_REQUEST);
        // A failure concerns only the peer.
        drop(timeout(PATIENCE, http.serve_connection(TokioIo::new(stream), service)).await);
    });
    EXCHANGES.add(exchange.abort_handle());
    EXCHANGES.keep_to(MAX_EXCHANGES);
}

async fn respond(engine: &Engine, request: Request<Incoming>) -> Response<String> {
    let answer = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            Err((StatusCode::METHOD_NOT_ALLOWED, "use GET"))
        }
        "/metrics" => metrics(engine).await,
        "/ready" => readiness(engine).await,
        _ => Err((StatusCode::NOT_FOUND, "try /metrics or /ready")),
    };
    let (status, body) =
        answer.map_or_else(|(status, why)| (status, format!("{why}\n")), |body| (StatusCode::OK, body));
    let head = Response::builder().status(status).header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    head.body(body).expect("a valid header")
}

type Answer<T> = Result<T, (StatusCode, &'static str)>;

async fn metrics(engine: &Engine) -> Answer<String> {
    let families = translate::families(&gather(engine, |_| true).await?);
    Ok(TextEncoder.encode_to_string(&families).expect("every family has a name and a sample"))
}

async fn readiness(engine: &Engine) -> Answer<String> {
    let report = gather(engine, |section| ["Persistence", "Replication"].contains(&section.title)).await?;
    let obstacles = [("loading", "loading the data"), ("master_sync_in_progress", "copying the primary's data")];
    if let Some((_, why)) = obstacles.into_iter().find(|(field, _)| report.get(field) == Some(&Value::Int(1))) {
        Err((StatusCode::SERVICE_UNAVAILABLE, why))
    } else if report.get("master_link_status") == Some(&"down".into()) && !engine.config().replica_serve_stale_data {
        Err((StatusCode::SERVICE_UNAVAILABLE, "the link to the primary is down"))
    } else {
        Ok("ready\n".into())
    }
}

async fn gather(engine: &Engine, is_wanted: fn(&Section) -> bool) -> Answer<Report> {
    let ticket = timeout(LONGEST_WAIT, engine.keyspace.ticket()).await;
    let ticket = ticket.or(Err((StatusCode::SERVICE_UNAVAILABLE, "busy")))?;
    Ok(info::gather(engine, &mut engine.enter_alone_with(ticket), is_wanted))
}
