//! Getting the contents of a document's buffers.

use super::accessor::Buffers;
use super::extensions::MESHOPT;
use super::json::Json;
use super::load::Load;
use super::schema::{Buffer, Document};
use super::uri;
use alloc::{format, vec::Vec};
use framemill_core::assets::{AssetError, BoxError, Bytes, ErrorKind};

impl Load<'_> {
    pub(super) async fn buffers<'d>(
        &mut self,
        document: &'d Document,
        mut binary: Option<Bytes>,
    ) -> Result<Buffers<'d>, BoxError> {
        let requires_meshopt = MESHOPT.iter().any(|name| self.required.contains(name));
        let mut data = self.vector(document.buffers.len()).await?;
        for (index, buffer) in document.buffers.iter().enumerate() {
            self.pace.pause().await;
            let is_fallback = cfg!(feature = "meshopt") && is_fallback(buffer);
            // A buffer that stands in for compressed views need not be marked as a fallback.
            let has_no_data = buffer.uri.is_none() && binary.is_none();
            if requires_meshopt && (is_fallback || has_no_data) || is_fallback && has_no_data {
                data.push(None);
                continue;
            }
            data.push(match self.buffer(index, buffer, &mut binary).await {
                Ok(bytes) => Some(bytes),
                Err(error) if is_fallback && is_not_found(&error) => None,
                Err(error) => return Err(error),
            });
        }
        let buffers = Buffers { document, data, decompressed: Vec::new() };
        #[cfg(feature = "meshopt")]
        let buffers = self.decompress(buffers).await?;
        Ok(buffers)
    }

    async fn buffer(
        &mut self,
        index: usize,
        buffer: &Buffer,
        binary: &mut Option<Bytes>,
    ) -> Result<Bytes, BoxError> {
        let mut name = format!("buffer {index}");
        let bytes = match &buffer.uri {
            None => binary.take().ok_or_else(|| format!("{name} has no URI and no GLB chunk"))?,
            Some(uri) if uri::is_data(uri) => self.data_uri(uri, &name).await?,
            Some(uri) => {
                name = self.file_name(uri).await?;
                self.room.cx.read(&name).await?
            }
        };
        if bytes.len() < buffer.byte_length {
            let has = bytes.len();
            let needs = buffer.byte_length;
            return Err(format!("{name} is cut short: it has {has} of {needs} bytes").into());
        }
        Ok(bytes)
    }
}

/// Whether it holds only what compressed views hold too.
fn is_fallback(buffer: &Buffer) -> bool {
    let extensions = Json::new("extensions", &buffer.extensions);
    MESHOPT.iter().any(|name| extensions.get(name).get("fallback").text() == "true")
}

fn is_not_found(error: &BoxError) -> bool {
    error
        .downcast_ref::<AssetError>()
        .is_some_and(|error| error.root().kind() == ErrorKind::NotFound)
}
