"""A stand-in for the Kubernetes API server, which lists and watches pods over TLS on loopback."""

import hashlib
import json
import ssl
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from harness import need_program

NODE = "node-1"


def container_id(name):
    return hashlib.sha256(name.encode()).hexdigest()


def pod(name, owner=None, labels=None, image="shop/app:7", namespace="shop", running=True):
    """`owner` is "KIND/NAME". It has one container, `app`."""
    metadata = {"name": name, "namespace": namespace, "labels": labels or {},
                "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)),
                "creationTimestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    if owner:
        metadata["ownerReferences"] = [dict(zip(("kind", "name"), owner.split("/")),
                                            controller=True)]
    statuses = [{"name": "app", "containerID": f"containerd://{container_id(name)}"}]
    return {"metadata": metadata,
            "spec": {"nodeName": NODE, "containers": [
                {"name": "app", "image": image, "env": [{"name": "TOKEN", "value": "hush"}]}]},
            "status": {"containerStatuses": statuses} if running else {}}


def cgroup_of(pod, driver="systemd"):
    uid, container = pod["metadata"]["uid"], container_id(pod["metadata"]["name"])
    if driver == "cgroupfs":
        return f"kubepods/burstable/pod{uid}/{container}"
    return (f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid.replace('-', '_')}"
            f".slice/cri-containerd-{container}.scope")


def make_certificate(folder):
    """Writes ca.crt, which is for 127.0.0.1 and signs itself, and its key."""
    Path(folder).mkdir(exist_ok=True)
    subprocess.run(
        [need_program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
         "ec_paramgen_curve:prime256v1", "-subj", "/CN=test", "-addext",
         "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "ca.crt"],
        cwd=folder, check=True, capture_output=True)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        api, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        api.requests.append(query)
        api.open.wait()
        if api.fault:
            self.answer(*api.fault)
        elif self.headers["Authorization"] != f"Bearer {api.token}":
            self.answer(401, {"kind": "Status", "code": 401})
        elif (url.path, query["fieldSelector"]) != ("/api/v1/pods", f"spec.nodeName={NODE}"):
            self.answer(404, {"kind": "Status", "code": 404})
        elif "watch" in query:
            self.watch(api, int(query["resourceVersion"]))
        else:
            with api.changed:
                start, pods = int(query.get("continue", 0)), list(api.pods.values())
                metadata = {"resourceVersion": str(len(api.events))}
            if start + 2 < len(pods):
                metadata["continue"] = str(start + 2)
            self.answer(200, {"items": pods[start:start + 2], "metadata": metadata})

    def send_event(self, event):
        line = json.dumps(event).encode() + b"\n"
        for part in line[:50], line[50:]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    def watch(self, api, version):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with api.changed:
            era = api.era
            while era == api.era and version >= api.oldest:
                for event in api.events[version:]:
                    self.send_event(event)
                version = len(api.events)
                api.changed.wait()
            if version < api.oldest:
                self.send_event({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
        self.wfile.write(b"0\r\n\r\n")


class Api(ThreadingHTTPServer):
    """`fault` is a status and a body to answer with. Requests wait until `open` is set."""

    def __init__(self, *pods):
        super().__init__(("127.0.0.1", 0), Handler)
        make_certificate("account")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("account/ca.crt", "account/key")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.pods, self.events, self.requests = {}, [], []
        self.era, self.oldest, self.fault = 0, 0, None
        self.changed, self.open = threading.Condition(), threading.Event()
        self.open.set()
        self.rotate_token("first")
        self.flags = [f"--node-name={NODE}", "--kubernetes-credentials=account",
                      f"--kubernetes-api=https://127.0.0.1:{self.server_port}"]
        for each in pods:
            self.put(each)

    def handle_error(self, *_):
        """The agent hangs up when it ends."""

    def put(self, pod, kind="MODIFIED"):
        with self.changed:
            name = pod["metadata"]["name"]
            pod["metadata"]["resourceVersion"] = str(len(self.events) + 1)
            self.events.append({"type": kind if name in self.pods else "ADDED", "object": pod})
            self.pods[name] = pod
            if kind == "DELETED":
                del self.pods[name]
            self.changed.notify_all()

    def rotate_token(self, token):
        self.token = token
        Path("account/token").write_text(token + "\n")

    def end_watches(self, expire=False):
        """With `expire`, the events so far can no longer be had."""
        with self.changed:
            self.era += 1
            self.oldest = len(self.events) if expire else self.oldest
            self.changed.notify_all()

    def watches(self):
        return sum("watch" in query for query in self.requests)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.end_watches()
        self.shutdown()
        self.socket.close()
