//! Carries the simulator's messages over HTTP/1.1.

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::simulator::{Request, Response};

pub trait Handler: Fn(Request) -> Response + Clone + Send + Sync + 'static {}
impl<F: Fn(Request) -> Response + Clone + Send + Sync + 'static> Handler for F {}

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, handler: impl Handler) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (tls, handler) = (tls.clone(), handler.clone());
        connections.spawn(async move {
            stream.set_nodelay(true)?;
            match tls {
                Some(tls) => converse(tls.accept(stream).await?, handler).await,
                None => converse(stream, handler).await,
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, handler: impl Handler) -> Result<()> {
    let service = service_fn(|request| {
        let handler = handler.clone();
        async move { encode(handler(decode(request).await?)) }
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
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

fn encode(response: Response) -> Result<hyper::Response<Full<Bytes>>> {
    let mut head = hyper::Response::builder().status(response.status);
    for (name, value) in response.headers {
        head = head.header(name, value);
    }
    if response.body.is_null() {
        return Ok(head.body(Full::default())?);
    }
    Ok(head
        .header("content-type", "application/json; charset=utf-8")
        .body(response.body.to_string().into())?)
}
