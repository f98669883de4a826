package git

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// pushURLSettings matches the settings that give pushes a URL of their own, which the remote helper then does not get.
const pushURLSettings = `^remote\..*\.pushurl$|^url\..*\.pushinsteadof$`

// bypass is such a setting, where git also reaches its URL by a program that Picket has no script for.
// A push that follows it meets the helper in neither way.
type bypass struct{ setting, address string }

func (b bypass) Error() string {
	return fmt.Sprintf("a push that follows %s cannot be fenced, because git reaches that URL by a program of your choice. "+
		"Remove that setting, or else name ssh without a path and choose no receive-pack program", userInURL.ReplaceAllString(b.setting, "://"))
}

// bypasses looks in the settings that git has in this process's folder. With ownReceiver the push
// names a receive-pack program on its command line.
func bypasses(ctx context.Context, ownReceiver bool) (found []bypass) {
	var config settings
	config, _ = readConfig(ctx, pushURLSettings+`|^remote\..*\.receivepack$|^url\..*\.insteadof$|^core\.sshcommand$`) // git itself reports broken settings
	ssh, _, _ := strings.Cut(config.ssh(location{}, false), " ")
	ownReceiver = ownReceiver || slices.ContainsFunc(config, func(pair [2]string) bool { return strings.HasSuffix(pair[0], ".receivepack") })
	for _, pair := range config {
		address := config.rewrite(pair[1])
		if base, ok := strings.CutSuffix(pair[0], ".pushinsteadof"); ok {
			address = strings.TrimPrefix(base, "url.")
		} else if !strings.HasSuffix(pair[0], ".pushurl") {
			continue
		}
		if protocol := locate(address).protocol; protocol == "git" || protocol == "ext" || protocol == "ssh" && strings.Trim(ssh, `'"`) != "ssh" || ownReceiver && !strings.HasPrefix(protocol, "http") {
			found = append(found, bypass{pair[0], address})
		}
	}
	return found
}

// receiverOption matches --receive-pack and --exec, and each way to shorten them.
var receiverOption = regexp.MustCompile(`^--(rece[-a-z]*|e|ex|exe|exec)(=|$)`)

// checkPush runs as git begins to pack a push's objects, and gets the process id of that git. It cannot tell where
// they go, so it fails the push if any bypass leads to a target. Of the others it warns, since a host may have other names.
func checkPush(ctx context.Context, pid []string) error {
	commandLine, _ := os.ReadFile("/proc/" + strings.Join(pid, "") + "/cmdline") // only Linux has it
	args := strings.Split(string(commandLine), "\x00")
	if slices.Contains(args, "bundle") && !slices.Contains(args, "push") { // it packs objects just as a push does
		return nil
	}
	targets := readSetting(os.Environ()).Targets
	for _, b := range bypasses(ctx, slices.ContainsFunc(args, receiverOption.MatchString)) {
		if slices.ContainsFunc(targets, func(t knownTarget) bool {
			return strings.HasPrefix(locate(t.Address).identity(), locate(b.address).identity())
		}) {
			return b
		}
		say("picket: %s", b.Error())
	}
	return nil
}
