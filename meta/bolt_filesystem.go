package meta

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// networkFilesystems names, by their statfs magic, the filesystems whose locks and mapped files may not be coherent
// between machines. FUSE is listed because the kernel cannot tell what is behind a FUSE mount.
var networkFilesystems = map[uint32]string{
	unix.AFS_FS_MAGIC:      "AFS",
	unix.AFS_SUPER_MAGIC:   "AFS",
	unix.CEPH_SUPER_MAGIC:  "Ceph",
	unix.CIFS_SUPER_MAGIC:  "SMB",
	unix.CODA_SUPER_MAGIC:  "Coda",
	unix.FUSE_SUPER_MAGIC:  "FUSE or virtiofs",
	unix.NCP_SUPER_MAGIC:   "NCP",
	unix.NFS_SUPER_MAGIC:   "NFS",
	unix.OCFS2_SUPER_MAGIC: "OCFS2",
	unix.SMB_SUPER_MAGIC:   "SMB",
	unix.SMB2_SUPER_MAGIC:  "SMB",
	unix.V9FS_MAGIC:        "9p",
	0x01161970:             "GFS2",
	0x013111a8:             "IBRIX",
	0x0bd00bd0:             "Lustre",
	0x19830326:             "BeeGFS",
	0x20030528:             "OrangeFS",
	0x47504653:             "GPFS",
	0x61636673:             "ACFS",
	0x786f4256:             "VirtualBox shared folder",
	0x7c7c6673:             "Parallels shared folder",
	0xaad7aaea:             "PanFS",
	0xbacbacbc:             "VMware shared folder",
	0xbeefdead:             "StorNext",
}

// refuseNetworkDisk fails if dir is on one of the networkFilesystems. Readers are refused
// too, since they could not keep another machine's writer out.
func refuseNetworkDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("cannot reach the lake's metadata, %s: %w; if it is lost, restore it from a copy", dir, err)
	}
	if name, is := networkFilesystems[uint32(stat.Type)]; is {
		return fmt.Errorf("%s is on a network or user-space filesystem (%s), where the metadata could be corrupted; keep the lake on a local disk, "+
			"or its metadata in PostgreSQL with: lakefs-mount init --meta; to move a lake that is there already, copy its folder to a local disk with cp -a while nothing uses it", dir, name)
	}
	return nil
}
