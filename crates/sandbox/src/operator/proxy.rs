//! Stands between the operator and the API server, to log its requests and to cut it off.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::connections::Connections;
use crate::background::{self, Task};
use crate::{Lock, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// Dry runs too.
    Read,
    LeaseWrite,
    EventWrite,
    /// Any other write.
    Write,
}

/// A request that reached the API server.
#[derive(Clone, Debug)]
pub struct ApiRequest {
    pub kind: RequestKind,
    pub method: Method,
    /// With its query.
    pub path: String,
    pub body: String,
    pub status: StatusCode,
    /// The body of the reply, if it was not a success.
    pub refusal: Option<String>,
}

impl fmt::Display for ApiRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            method,
            path,
            body,
            status,
            refusal,
            ..
        } = self;
        write!(
            f,
            "{method} {path} {body} -> {status} {}",
            refusal.as_deref().unwrap_or_default()
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Open,
    Refusing,
    Silent,
    /// Refusing, since the fatal write was passed on.
    Crashed {
        performed: bool,
    },
}

/// Asked of each write, with its method and path.
type IsFatal = Box<dyn FnMut(&Method, &str) -> bool + Send>;

struct Shared {
    upstream: Client,
    link: watch::Sender<Link>,
    is_fatal: Mutex<Option<IsFatal>>,
    /// The upstream is AWS, which reads the signature.
    keeps_signature: bool,
    requests: Mutex<Vec<ApiRequest>>,
    /// Shared by the writes that have been passed on and are not in `requests` yet.
    unlogged: tokio::sync::RwLock<()>,
}

pub struct ApiProxy {
    url: String,
    shared: Arc<Shared>,
    epoch: Arc<AtomicU64>,
    _server: Task,
}

impl ApiProxy {
    /// Links for a command, to the API server and to AWS, which can be cut like the operator's.
    pub async fn for_administrator(sandbox: &Sandbox) -> Result<[Self; 2]> {
        let sandbox = sandbox.clone();
        background::run(async move {
            let aws = kube::Config::new(sandbox.aws().url().parse()?).try_into()?;
            let kubernetes = Self::start(sandbox.control_plane().client().await?).await?;
            Ok([kubernetes, Self::listen(aws, true).await?])
        })
        .await
    }

    /// Must run in the background runtime. Every request is made with `upstream`'s identity.
    pub(super) async fn start(upstream: Client) -> Result<Self> {
        Self::listen(upstream, false).await
    }

    async fn listen(upstream: Client, keeps_signature: bool) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let shared = Arc::new(Shared {
            upstream,
            link: watch::Sender::new(Link::Open),
            is_fatal: Mutex::default(),
            keeps_signature,
            requests: Mutex::default(),
            unlogged: tokio::sync::RwLock::default(),
        });
        let epoch = Arc::<AtomicU64>::default();
        let listener = Connections {
            listener,
            epoch: epoch.clone(),
        };
        let router = Router::new().fallback(handle).with_state(shared.clone());
        let server = background::spawn(axum::serve(listener, router).into_future());
        Ok(Self {
            url,
            shared,
            epoch,
            _server: server,
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// In the order of their replies.
    pub fn requests(&self) -> Vec<ApiRequest> {
        self.shared.requests.locked().clone()
    }

    /// How many requests there have been, counting every write whose effect can be seen already.
    pub async fn request_count(&self) -> usize {
        let _all_logged = self.shared.unlogged.write().await;
        self.shared.requests.locked().len()
    }

    /// Ends the watches, and leaves every request unanswered and unperformed.
    pub fn go_silent(&self) {
        self.shared.link.send_replace(Link::Silent);
    }

    /// The connections that are open stay open, and pass nothing more. New ones work.
    pub fn silence_connections(&self) {
        self.epoch.fetch_add(1, Ordering::Relaxed);
    }

    /// Passes the `n`th [`RequestKind::Write`] from now (from 1), holds its reply, and refuses the rest.
    pub fn crash_at_write(&self, n: u32) {
        let mut count = 0;
        self.crash_when(move |_, _| {
            count += 1;
            count == n
        });
    }

    /// The same, for the first write whose method and path are fatal.
    pub fn crash_when(&self, is_fatal: impl FnMut(&Method, &str) -> bool + Send + 'static) {
        *self.shared.is_fatal.locked() = Some(Box::new(is_fatal));
    }

    /// Whether the API server has answered the write of [`Self::crash_at_write`].
    pub fn has_crashed(&self) -> bool {
        *self.shared.link.borrow() == Link::Crashed { performed: true }
    }

    /// Ends any of the above. Held requests get 502.
    pub fn restore(&self) {
        *self.shared.is_fatal.locked() = None;
        self.shared.link.send_replace(Link::Open);
    }
}

impl Drop for ApiProxy {
    fn drop(&mut self) {
        // Ends the watches and the held requests, which outlive the server's task.
        self.shared.link.send_replace(Link::Refusing);
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let kind = classify(&request);
    let (link, fatal) = shared.admit(kind, &request);
    let mut changes = shared.link.subscribe();
    if link == Link::Open {
        // Spawned, so that a write is performed and logged even if the operator gives up on it or dies.
        let reply = tokio::spawn(async move {
            let reply = forward(&shared, kind, request).await;
            shared.link.send_if_modified(|link| {
                let crashing = fatal && *link == Link::Crashed { performed: false };
                if crashing {
                    *link = Link::Crashed { performed: true };
                }
                crashing
            });
            reply
        });
        if let Ok(Ok(response)) = reply.await
            && !fatal
        {
            return response;
        }
    }
    if fatal || link == Link::Silent {
        let _ = changes
            .wait_for(|link| matches!(link, Link::Open | Link::Refusing))
            .await;
    }
    (StatusCode::BAD_GATEWAY, "the API server cannot be reached").into_response()
}

impl Shared {
    /// The state that a request meets, and whether it is the write to crash at.
    fn admit(&self, kind: RequestKind, request: &Request) -> (Link, bool) {
        let mut is_fatal = self.is_fatal.locked();
        let link = *self.link.borrow();
        if link != Link::Open || kind != RequestKind::Write {
            return (link, false);
        }
        let fatal =
            (is_fatal.as_mut()).is_some_and(|it| it(request.method(), request.uri().path()));
        if fatal {
            self.link.send_replace(Link::Crashed { performed: false });
        }
        (link, fatal)
    }
}

fn classify(request: &Request) -> RequestKind {
    let (path, query) = (
        request.uri().path(),
        request.uri().query().unwrap_or_default(),
    );
    // What follows /api/v1/namespaces/NAME/ or /apis/GROUP/v1/namespaces/NAME/.
    let namespaced = path
        .split_once("/namespaces/")
        .and_then(|(_, rest)| rest.split('/').nth(1));
    match namespaced {
        _ if request.method().is_safe() || query.contains("dryRun=All") => RequestKind::Read,
        _ if path.ends_with("/selfsubjectaccessreviews") => RequestKind::Read,
        Some("leases") => RequestKind::LeaseWrite,
        Some("events") => RequestKind::EventWrite,
        _ => RequestKind::Write,
    }
}

async fn forward(shared: &Shared, kind: RequestKind, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    for name in [header::HOST, header::ACCEPT_ENCODING] {
        head.headers.remove(name);
    }
    if !shared.keeps_signature {
        head.headers.remove(header::AUTHORIZATION);
    }
    let (method, path) = (head.method.clone(), head.uri.to_string());
    let _unlogged = match kind {
        RequestKind::Read => None,
        _ => Some(shared.unlogged.read().await),
    };
    let reply = shared
        .upstream
        .send(Request::from_parts(head, body.clone().into()))
        .await?;
    let (head, reply) = reply.into_parts();
    let (reply, refusal) = if head.status.is_success() {
        let mut link = shared.link.subscribe();
        let cut = async move { drop(link.wait_for(|link| *link != Link::Open).await) };
        (
            Body::from_stream(reply.into_data_stream().take_until(cut)),
            None,
        )
    } else {
        let text = String::from_utf8_lossy(&reply.collect_bytes().await?).into_owned();
        (Body::from(text.clone()), Some(text))
    };
    let body = String::from_utf8_lossy(&body).into_owned();
    let status = head.status;
    shared.requests.locked().push(ApiRequest {
        kind,
        method,
        path,
        body,
        status,
        refusal,
    });
    Ok(Response::from_parts(head, reply))
}
