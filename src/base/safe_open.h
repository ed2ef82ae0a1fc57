/* Opens paths that a profiled program chose, which may lead anywhere. */
#pragma once

/*
 * Opens a regular file for reading and returns its descriptor, or -1 with errno set. Anything else
 * is refused unopened (EISDIR or ENODEV), so a FIFO cannot block us and no device is woken.
 *
 * `root` is a descriptor of the folder that stands for "/", which neither ".." nor a symbolic link
 * can leave. With -1 the path is an ordinary one of ours, and /proc's magic links are followed.
 */
int open_regular_file(int root, const char *path);

/*
 * The same for a relative path that must go straight down from `folder`: ".." and every symbolic
 * link are refused, so the file is the one that the path spells.
 */
int open_regular_file_beneath(int folder, const char *path);
