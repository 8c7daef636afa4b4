//! A BOINC project on the loopback address, with one job.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::between;

#[derive(Default)]
pub struct Received {
    has_sent_job: bool,
    pub upload: Vec<u8>,
    /// The `<result>` that the client reported.
    pub report: Option<String>,
}

#[derive(Clone)]
pub struct Project {
    pub port: u16,
    unit: Arc<Vec<u8>>,
    /// The `version_num` and `plan_class` elements.
    version: &'static str,
    pub received: Arc<Mutex<Received>>,
}

impl Project {
    pub fn serve(unit: Vec<u8>, version: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let project = Self {
            port: listener.local_addr().unwrap().port(),
            unit: Arc::new(unit),
            version,
            received: Arc::default(),
        };
        let server = project.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(server.answer(stream))));
        project
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    fn answer(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let head = head.join("\n").to_lowercase() + "\n";
        if head.contains("expect: 100-continue") {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = vec![0; between(&head, "content-length: ", "\n").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let reply = match between(&head, " ", " ").unwrap_or_default() {
            "/unit" => self.unit.to_vec(),
            "/cgi" => self.schedule(&String::from_utf8_lossy(&body)).into(),
            "/upload" => self.take_upload(&body).into(),
            _ => format!("<scheduler>{}cgi</scheduler>\n", self.url()).into(),
        };
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", reply.len())?;
        stream.write_all(&reply)
    }

    fn take_upload(&self, body: &[u8]) -> &'static str {
        if let Some(at) = body.windows(7).position(|bytes| bytes == b"<data>\n") {
            self.received.lock().unwrap().upload = body[at + 7..].to_vec();
        }
        "<data_server_reply>\n<status>0</status>\n<file_size>0</file_size>\n</data_server_reply>\n"
    }

    fn schedule(&self, request: &str) -> String {
        let (mut received, url, version) = (self.received.lock().unwrap(), self.url(), self.version);
        let mut reply = String::from("<scheduler_reply>");
        if let Some(report) = between(request, "<result>", "</result>") {
            received.report = Some(report.into());
            reply += "<result_ack><name>task</name></result_ack>";
        }
        if !std::mem::replace(&mut received.has_sent_job, true) {
            reply += &format!(
                "<file_info><name>unit</name><url>{url}unit</url></file_info>\
                <file_info><name>output</name><upload_url>{url}upload</upload_url><max_nbytes>1048576</max_nbytes></file_info>\
                <workunit><name>job</name><app_name>setiathome_v8</app_name><rsc_disk_bound>33554432</rsc_disk_bound>\
                <file_ref><file_name>unit</file_name><open_name>work_unit.sah</open_name></file_ref></workunit>\
                <result><name>task</name><wu_name>job</wu_name><report_deadline>4000000000</report_deadline>\
                <platform>{}-pc-linux-gnu</platform>{version}\
                <file_ref><file_name>output</file_name><open_name>result.sah</open_name></file_ref></result>",
                std::env::consts::ARCH
            );
        }
        (reply + "</scheduler_reply>\n").replace("><", ">\n<")
    }
}
