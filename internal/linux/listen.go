//go:build linux

package linux

import (
	"bufio"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibfab/ibfab/internal/linux/proc"
	"github.com/ibfab/ibfab/internal/linux/trap"
)

// listenPatience is how long a listen call may take to have its effect before it counts as failed.
const listenPatience = 5 * time.Second

// listen notices a server that is about to be ready. Connecting to find out would use up its one client.
func (t *Task) listen(c *trap.Call) trap.Answer {
	var protocol [16]byte
	n, _ := unix.Getxattr(c.FDPath(c.Int(0)), "system.sockprotoname", protocol[:])
	table, isTCP := map[string]string{"TCP\x00": "/proc/net/tcp", "TCPv6\x00": "/proc/net/tcp6"}[string(protocol[:max(0, n)])]
	if inode, err := c.InodeOf(c.Int(0)); isTCP && err == nil {
		go t.awaitListener(table, inode)
	}
	return trap.Continue
}

func (t *Task) awaitListener(table string, socket proc.Inode) {
	for delay := 100 * time.Microsecond; delay < listenPatience; delay *= 2 {
		time.Sleep(delay)
		if listens(table, socket) {
			t.listening()
			return
		}
	}
}

// listens looks a socket up in /proc/net/tcp, where it appears once it listens.
func listens(table string, socket proc.Inode) bool {
	const stateField, inodeField, listenState = 3, 9, "0A"
	f, err := os.Open(table)
	if err != nil {
		return false
	}
	defer f.Close()
	inode := strconv.FormatUint(socket.Ino, 10)
	for lines := bufio.NewScanner(f); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) > inodeField && fields[inodeField] == inode {
			return fields[stateField] == listenState
		}
	}
	return false
}
