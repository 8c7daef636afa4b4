//! A BOINC project on the loopback address, which gives every host a copy of each job.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::between;

#[derive(Default)]
pub struct Received {
    /// The hosts that have had their tasks, by the keys of their accounts.
    hosts: Vec<String>,
    /// By the names of their files.
    pub uploads: BTreeMap<String, Vec<u8>>,
    /// The `<result>` that a client reported for each task.
    pub reports: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Project {
    pub port: u16,
    /// By the jobs' names.
    units: Arc<BTreeMap<String, Vec<u8>>>,
    /// The `version_num` and `plan_class` elements.
    pub version: &'static str,
    pub received: Arc<Mutex<Received>>,
}

impl Project {
    pub fn serve(units: impl IntoIterator<Item = (String, Vec<u8>)>, version: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, units) = (listener.local_addr().unwrap().port(), Arc::new(units.into_iter().collect()));
        let project = Self { port, units, version, received: Arc::default() };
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
            path if path.starts_with("/units/") => self.units[&path["/units/".len()..]].clone(),
            "/cgi" => self.schedule(&String::from_utf8_lossy(&body)).into(),
            "/upload" => self.take_upload(&body).into(),
            _ => format!("<scheduler>{}cgi</scheduler>\n", self.url()).into(),
        };
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", reply.len())?;
        stream.write_all(&reply)
    }

    fn take_upload(&self, body: &[u8]) -> &'static str {
        if let Some(at) = body.windows(7).position(|bytes| bytes == b"<data>\n") {
            let name = between(&String::from_utf8_lossy(&body[..at]), "<name>", "<").unwrap().to_owned();
            self.received.lock().unwrap().uploads.insert(name, body[at + 7..].to_vec());
        }
        "<data_server_reply>\n<status>0</status>\n<file_size>0</file_size>\n</data_server_reply>\n"
    }

    fn schedule(&self, request: &str) -> String {
        let (mut received, url, version) = (self.received.lock().unwrap(), self.url(), self.version);
        let mut reply = String::from("<scheduler_reply>");
        for report in request.split("<result>").skip(1).map(|rest| rest.split("</result>").next().unwrap()) {
            let task = between(report, "<name>", "<").unwrap();
            received.reports.insert(task.into(), report.into());
            reply += &format!("<result_ack><name>{task}</name></result_ack>");
        }
        let (host, copy) = (between(request, "<authenticator>", "<").unwrap().to_owned(), received.hosts.len());
        if !received.hosts.contains(&host) {
            received.hosts.push(host);
            reply.extend(self.units.keys().map(|job| format!(
                "<file_info><name>{job}.wu</name><url>{url}units/{job}</url></file_info>\
                <file_info><name>{job}_{copy}_r7_0</name><upload_url>{url}upload</upload_url><max_nbytes>1048576</max_nbytes></file_info>\
                <workunit><name>{job}</name><app_name>setiathome_v8</app_name><rsc_disk_bound>33554432</rsc_disk_bound>\
                <file_ref><file_name>{job}.wu</file_name><open_name>work_unit.sah</open_name></file_ref></workunit>\
                <result><name>{job}_{copy}</name><wu_name>{job}</wu_name><report_deadline>4000000000</report_deadline>\
                <platform>{}-pc-linux-gnu</platform>{version}\
                <file_ref><file_name>{job}_{copy}_r7_0</file_name><open_name>result.sah</open_name></file_ref></result>",
                std::env::consts::ARCH
            )));
        }
        (reply + "</scheduler_reply>\n").replace("><", ">\n<")
    }
}
