//! An HTTP proxy that stands in for the path to a pod: it answers only what the simulator lets through.

use k8s_openapi::api::core::v1::Pod;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use url::Url;

use crate::support::*;

pub async fn serve(cluster: &Cluster, listener: TcpListener) -> Result<()> {
    loop {
        let mut stream = BufReader::new(listener.accept().await?.0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        if let Ok(text) = answer(cluster, &head).await {
            let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{text}", text.len());
            stream.write_all(reply.as_bytes()).await?;
        }
    }
}

async fn answer(cluster: &Cluster, head: &str) -> Result<String> {
    let url: Url = head.split(' ').nth(1).context("no request line")?.parse()?;
    let address = url.host_str().context("no host")?.parse()?;
    let client = cluster.azure().client_of(address);
    cluster.azure().connect(client, address, "Tcp", url.port().unwrap_or(80).into())?;
    let pods = cluster.objects::<Pod>().list().await?;
    let server =
        pods.iter().find(|pod| pod["metadata"]["labels"]["app"] == "web").context("no pod serves")?;
    Ok(server.text("/spec/containers/0/env/0/value").into())
}
