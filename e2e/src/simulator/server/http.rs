//! Carries the simulator's messages over HTTP/1.1 or HTTP/2, compressed for a client that takes gzip.

use std::io::Write;

use anyhow::{Result, anyhow};
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::{BodyExt, Full};
use hyper::Version;
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::connections::Counter;
use crate::simulator::{Request, Response};

pub trait Handler: Fn(Request) -> Response + Clone + Send + Sync + 'static {}
impl<F: Fn(Request) -> Response + Clone + Send + Sync + 'static> Handler for F {}

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, counter: Counter, handler: impl Handler) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (tls, counter, handler) = (tls.clone(), counter.clone(), handler.clone());
        connections.spawn(async move {
            counter.with(|counts| {
                counts.open += 1;
                counts.most_open = counts.most_open.max(counts.open);
            });
            let serving = async {
                stream.set_nodelay(true)?;
                match tls {
                    Some(tls) => serve_connection(tls.accept(stream).await?, &counter, handler).await,
                    None => serve_connection(stream, &counter, handler).await,
                }
            };
            // A client may hang up at any point.
            let _ = serving.await;
            counter.with(|counts| counts.open -= 1);
        });
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    counter: &Counter,
    handler: impl Handler,
) -> Result<()> {
    let counter = counter.clone();
    let service = service_fn(move |request| answer(request, counter.clone(), handler.clone()));
    let server = auto::Builder::new(TokioExecutor::new());
    server.serve_connection(TokioIo::new(stream), service).await.map_err(|error| anyhow!(error))
}

async fn answer(
    request: hyper::Request<Incoming>,
    counter: Counter,
    handler: impl Handler,
) -> Result<hyper::Response<Full<Bytes>>> {
    let version = request.version();
    let request = decode(request).await?;
    let takes_gzip = request.header("accept-encoding").is_some_and(|codings| codings.contains("gzip"));
    let response = handler(request);
    let is_gzipped = takes_gzip && !response.body.is_null();
    counter.with(|counts| {
        counts.gzipped_replies += usize::from(is_gzipped);
        match version {
            Version::HTTP_2 => counts.http2_requests += 1,
            _ => counts.http1_requests += 1,
        }
    });
    if !response.delay.is_zero() {
        tokio::time::sleep(response.delay).await;
    }
    encode(response, is_gzipped)
}

async fn decode(request: hyper::Request<Incoming>) -> Result<Request> {
    let (head, body) = request.into_parts();
    let mut request = Request::new(head.method, &head.uri.to_string());
    for (name, value) in &head.headers {
        request = request.with_header(name.as_str(), value.to_str()?);
    }
    request.body = body.collect().await?.to_bytes().into();
    Ok(request)
}

fn encode(response: Response, is_gzipped: bool) -> Result<hyper::Response<Full<Bytes>>> {
    let mut head = hyper::Response::builder().status(response.status);
    for (name, value) in response.headers {
        head = head.header(name, value);
    }
    if response.body.is_null() {
        return Ok(head.body(Full::default())?);
    }
    let mut body = response.body.to_string().into_bytes();
    if is_gzipped {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        (head, body) = (head.header("content-encoding", "gzip"), encoder.finish()?);
    }
    Ok(head.header("content-type", "application/json; charset=utf-8").body(body.into())?)
}
