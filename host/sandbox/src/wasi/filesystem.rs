//! `wasi:filesystem`, served from the run's own file system in place of the Host's. The one preopen is `/`.

use pysolate_vfs::{Errno, Handle, Listing, OpenOptions, Stat, Vfs};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::cli::WasiCliView;
use wasmtime_wasi::p2::bindings::cli::{stderr, stdin, stdout};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream,
    ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::streams::{Device, FileStream};
use super::translate::{code, describe, follows, identity, kind, time};
use crate::state::State;

type Fd = Resource<Descriptor>;

/// What a descriptor stands for in the resource table.
#[derive(Clone, Copy)]
struct Open {
    target: Target,
    flags: DescriptorFlags,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Target {
    File(Handle),
    Device(Device),
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// The bindings name wasmtime-wasi's own types. The table holds ours under the same index, and checks the type.
fn retype<A: 'static, B: 'static>(resource: &Resource<A>) -> Resource<B> {
    Resource::new_own(resource.rep())
}

impl State {
    fn opened(&self, fd: &Fd) -> FsResult<Open> {
        Ok(*self.table.get::<Open>(&retype(fd))?)
    }

    fn handle(&self, fd: &Fd) -> FsResult<Handle> {
        match self.opened(fd)?.target {
            Target::File(handle) => Ok(handle),
            Target::Device(_) => Err(ErrorCode::Invalid.into()),
        }
    }

    fn on<T: Serialize + DeserializeOwned>(
        &self,
        fd: &Fd,
        request: [&str; 2],
        operation: impl FnOnce(&mut Vfs, Handle) -> Result<T, Errno>,
    ) -> FsResult<T> {
        let handle = self.handle(fd)?;
        answer(self.files.ask(request, |vfs| operation(vfs, handle)))
    }

    fn target(&self, fd: &Fd, needs: DescriptorFlags) -> FsResult<Target> {
        let Open { target, flags } = self.opened(fd)?;
        if flags.contains(needs) { Ok(target) } else { Err(ErrorCode::BadDescriptor.into()) }
    }

    fn writer(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let handle = match self.target(fd, DescriptorFlags::WRITE)? {
            Target::File(handle) => Some(handle),
            Target::Device(Device::Stdout) => return stdout::Host::get_stdout(&mut self.cli()).map_err(FsError::trap),
            Target::Device(Device::Stderr) => return stderr::Host::get_stderr(&mut self.cli()).map_err(FsError::trap),
            Target::Device(_) => None,
        };
        let (files, slice) = (self.files.clone(), self.slice.clone());
        Ok(self.table.push(Box::new(FileStream { files, slice, handle, offset }) as _)?)
    }

    /// An open file's metadata, or nothing for a device.
    fn metadata(&self, fd: &Fd) -> FsResult<Option<Stat>> {
        match self.opened(fd)?.target {
            Target::File(_) => self.on(fd, ["stat", ""], Vfs::stat).map(Some),
            Target::Device(_) => Ok(None),
        }
    }

    fn metadata_at(&self, fd: &Fd, lookup: PathFlags, path: &str) -> FsResult<Option<Stat>> {
        self.on(fd, ["stat", path], |vfs, dir| match Device::at(vfs, dir, path) {
            None => vfs.stat_at(dir, path, follows(lookup)).map(Some),
            Some(_) => Ok(None),
        })
    }
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let flags = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
        let root = self.table.push(Open { target: Target::File(self.files.with(|vfs| vfs.root())), flags })?;
        Ok(vec![(retype(&root), "/".into())])
    }
}

impl types::Host for State {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().copied().map(code))
    }
}

impl types::HostDescriptor for State {
    async fn open_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let options = OpenOptions {
            read: flags.contains(DescriptorFlags::READ),
            write: flags.contains(DescriptorFlags::WRITE),
            create: how.contains(OpenFlags::CREATE),
            exclusive: how.contains(OpenFlags::EXCLUSIVE),
            truncate: how.contains(OpenFlags::TRUNCATE),
            directory: how.contains(OpenFlags::DIRECTORY),
            follow: follows(lookup),
        };
        let open = |vfs: &mut Vfs, dir| match Device::at(vfs, dir, &path) {
            None => vfs.open_at(dir, &path, options).map(Target::File),
            Some(_) if options.directory => Err(Errno::NotDirectory),
            Some(_) if options.create && options.exclusive => Err(Errno::Exist),
            Some(device) => Ok(Target::Device(device)),
        };
        // A forged name gains nothing, since the file system checks each handle.
        let target = match self.handover.attaching.take() {
            Some(name) => postcard::from_bytes(&name).map_err(|_| ErrorCode::BadDescriptor)?,
            None => self.on(&fd, ["open", &path], open)?,
        };
        let opened = self.table.push(Open { target, flags })?;
        self.handover.open += 1;
        Ok(retype(&opened))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        let (target, handover) = (self.table.delete::<Open>(retype(&fd))?.target, &mut self.handover);
        handover.open = handover.open.saturating_sub(1);
        if std::mem::take(&mut handover.detaching) {
            handover.detached = Some(postcard::to_stdvec(&target)?);
        } else if let Target::File(handle) = target {
            self.files.with(|vfs| vfs.close(handle));
        }
        Ok(())
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let handle = match self.target(&fd, DescriptorFlags::READ)? {
            Target::File(handle) => Some(handle),
            Target::Device(Device::Stdin) => return stdin::Host::get_stdin(&mut self.cli()).map_err(FsError::trap),
            Target::Device(_) => None,
        };
        let (files, slice) = (self.files.clone(), self.slice.clone());
        Ok(self.table.push(Box::new(FileStream { files, slice, handle, offset: Some(offset) }) as _)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    async fn read(&mut self, fd: Fd, len: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = answer(self.files.read(self.handle(&fd)?, len.try_into().unwrap_or(usize::MAX), offset))?;
        let ended = bytes.is_empty() && len > 0;
        Ok((bytes, ended))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        answer(self.files.write(self.handle(&fd)?, &bytes, Some(offset))).map(|()| bytes.len() as u64)
    }

    async fn advise(&mut self, fd: Fd, _offset: u64, _len: u64, _advice: Advice) -> FsResult<()> {
        self.opened(&fd).map(drop)
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        self.on(&fd, ["sync", ""], Vfs::sync)
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        self.on(&fd, ["sync", ""], Vfs::sync)
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.opened(&fd)?.flags)
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(describe(self.metadata(&fd)?).type_)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        self.slice.weigh(size).await;
        self.on(&fd, ["set len", ""], |vfs, file| vfs.set_len(file, size))
    }

    async fn set_times(&mut self, fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        self.on(&fd, ["set times", ""], |vfs, file| vfs.set_times(file, time(accessed)?, time(modified)?))
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        self.on(&fd, ["set times", &path], |vfs, dir| {
            vfs.set_times_at(dir, &path, follows(lookup), time(accessed)?, time(modified)?)
        })
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.metadata(&fd).map(describe)
    }

    async fn stat_at(&mut self, fd: Fd, lookup: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.metadata_at(&fd, lookup, &path).map(describe)
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        self.metadata(&fd).map(identity)
    }

    async fn metadata_hash_at(&mut self, fd: Fd, lookup: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let lookup = if self.stat_follows { PathFlags::SYMLINK_FOLLOW } else { lookup };
        self.metadata_at(&fd, lookup, &path).map(identity)
    }

    async fn is_same_object(&mut self, left: Fd, right: Fd) -> wasmtime::Result<bool> {
        let [left, right] =
            [left, right].map(|fd| self.on(&fd, ["stat", ""], Vfs::stat).ok().map(|stat| (stat.device, stat.inode)));
        Ok(left.is_some() && left == right)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        // If the environment answers, there is no listing, only its entries.
        let mut listing = None;
        self.on(&fd, ["list", ""], |vfs, dir| vfs.read_dir(dir).map(|opened| listing = Some(opened)))?;
        Ok(retype(&self.table.push(listing)?))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.on(&fd, ["create dir", &path], |vfs, dir| vfs.create_dir_at(dir, &path))
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.on(&fd, ["remove dir", &path], |vfs, dir| vfs.remove_dir_at(dir, &path))
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.on(&fd, ["unlink", &path], |vfs, dir| vfs.unlink_at(dir, &path))
    }

    async fn rename_at(&mut self, fd: Fd, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let new_dir = self.handle(&new_fd)?;
        self.on(&fd, ["rename", &path], |vfs, dir| vfs.rename_at(dir, &path, new_dir, &new_path))
    }

    async fn link_at(&mut self, fd: Fd, lookup: PathFlags, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let new_dir = self.handle(&new_fd)?;
        self.on(&fd, ["link", &path], |vfs, dir| vfs.link_at(dir, &path, follows(lookup), new_dir, &new_path))
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        self.on(&fd, ["symlink", &path], |vfs, dir| vfs.symlink_at(&target, dir, &path))
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.on(&fd, ["read link", &path], |vfs, dir| vfs.read_link_at(dir, &path))
    }
}

impl types::HostDirectoryEntryStream for State {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing = self.table.get_mut::<Option<Listing>>(&retype(&stream))?;
        let entry =
            answer(self.files.ask(["list", ""], |vfs| vfs.next_entry(listing.as_mut().ok_or(Errno::BadDescriptor)?)))?;
        Ok(entry.map(|entry| DirectoryEntry { type_: kind(entry.kind), name: entry.name }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        Ok(self.table.delete::<Option<Listing>>(retype(&stream)).map(drop)?)
    }
}

fn answer<T>(asked: wasmtime::Result<Result<T, Errno>>) -> FsResult<T> {
    Ok(asked.map_err(FsError::trap)?.map_err(code)?)
}
