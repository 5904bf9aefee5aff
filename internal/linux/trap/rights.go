//go:build linux

package trap

import (
	"cmp"
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
)

// MaxFDs is the most descriptors that one message can carry: the kernel's SCM_MAX_FD.
const MaxFDs = 253

// SendFDs sends one byte over a Unix socket, with any descriptors attached.
func SendFDs(socket syscall.Conn, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Write(func(fd uintptr) bool {
		err = proc.Retry(func() error { return unix.Sendmsg(int(fd), []byte{0}, rights, nil, unix.MSG_NOSIGNAL) })
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(closed, err)
}

// ReceiveFDs receives what [SendFDs] sent.
func ReceiveFDs(socket syscall.Conn) ([]int, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var n, size int
	rights := make([]byte, unix.CmsgSpace(4*MaxFDs))
	closed := raw.Read(func(fd uintptr) bool {
		err = proc.Retry(func() (err error) {
			n, size, _, _, err = unix.Recvmsg(int(fd), []byte{0}, rights, unix.MSG_CMSG_CLOEXEC)
			return err
		})
		return !errors.Is(err, unix.EAGAIN)
	})
	if err := cmp.Or(closed, err); err != nil {
		return nil, err
	}
	if n == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if len(messages) == 0 {
		return nil, err
	}
	return unix.ParseUnixRights(&messages[0])
}
