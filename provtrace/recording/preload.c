/* Preloaded into a job, this appends a record to a log for each file that the job opens and each program that it
 * starts. watch/events.py reads the log, and all judgement is on that side.
 *
 * It runs inside signal handlers, between vfork and exec, and on small stacks. So it takes no lock, allocates
 * nothing, keeps errno, and does its own I/O by system call. It is linked with no symbol versions, so that any
 * glibc can load it.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#if !defined __GLIBC__ || !defined __LP64__
#error "Watching needs 64-bit Linux with glibc."
#endif

#define LOG_DESCRIPTOR 987 /* above those that jobs use, and below the usual limit */
#define MOST_REOPENING_NS 8000000
#define MAX_LOG_BYTES (4UL << 30)
#define PRELOAD "LD_PRELOAD="

/* The calls that are wrapped, and the next definition of each. */

#define CALLS(X) \
    X(open) X(open64) X(openat) X(openat64) X(__open_2) X(__open64_2) X(__openat_2) X(__openat64_2) X(creat) \
    X(creat64) X(fopen) X(fopen64) X(freopen) X(freopen64) X(mkstemp) X(mkstemp64) X(mkostemp) X(mkostemp64) \
    X(mkstemps) X(mkstemps64) X(mkostemps) X(mkostemps64) X(read) X(__read_chk) X(pread) X(pread64) X(fdopen) \
    X(truncate) X(truncate64) X(ftruncate) X(ftruncate64) X(rename) X(renameat) X(renameat2) X(link) X(linkat) \
    X(write) X(mmap) X(mmap64) X(pwrite) X(pwrite64) X(mkdir) X(mkdirat) X(chdir) X(readlink) X(readlinkat) \
    X(realpath) X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
#define PLACE(call) AT_##call,
#define NAME(call) #call,
#define NEXT(call) ((__typeof__(&call))next(AT_##call))

enum { CALLS(PLACE) CALL_COUNT };

static void *calls[CALL_COUNT]; /* an allocator may call mmap before it is safe to look that up */

static void *next(int place) {
    static const char names[][16] = {CALLS(NAME)};
    return calls[place] ? calls[place] : (calls[place] = dlsym(RTLD_NEXT, names[place]));
}

/* The log. */

static const char *library = "";
static char log_path[PATH_MAX], whole_path[PATH_MAX];
static long whole;
static int is_watching;
static long image; /* the process that loaded this program, which its forks share */
static __thread int is_paused __attribute__((tls_model("initial-exec")));

static int open_quietly(int folder, const char *path, int flags) {
    return syscall(SYS_openat, folder, path, flags | O_CLOEXEC, 0600);
}

static void close_quietly(int descriptor) {
    int error = errno;
    if (descriptor >= 0) syscall(SYS_close, descriptor);
    errno = error;
}

static int may(const char *path, int mode) {
    int error = errno, result = syscall(SYS_faccessat, AT_FDCWD, path, mode);
    return errno = error, !result;
}

/* Says that a record was lost, by spoiling the file `whole`. Deleting it needs no space on the disk, and its mapping
 * is still there after a change of root or of user. The kernel writes to that, as a write of our own could fault. */
static void lose(void) {
    if (syscall(SYS_unlinkat, AT_FDCWD, whole_path, 0)) syscall(SYS_clock_gettime, CLOCK_REALTIME, whole);
}

static unsigned long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000UL + time.tv_nsec;
}

/* The job would see a descriptor that stays open. So the log is kept open only once reopening it has cost some time. */
static void append(const char *record, long length) {
    static unsigned long reopening_ns;
    static int kept = -1;
    static struct stat own;
    struct stat status;
    struct rlimit limit;
    unsigned long began = now();
    int log = kept, passing = -1;
    /* The job may have closed it, and given its number to a file of its own. */
    if (log < 0 || syscall(SYS_fstat, log, &status) || status.st_ino != own.st_ino || status.st_dev != own.st_dev) {
        log = passing = open_quietly(AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CREAT);
        if (syscall(SYS_fstat, log, &status)) return lose();
        own = status;
        kept = reopening_ns > MOST_REOPENING_NS ? syscall(SYS_fcntl, log, F_DUPFD_CLOEXEC, LOG_DESCRIPTOR) : -1;
    }
    unsigned long reach = status.st_size + (1 << 20); /* a write past `ulimit -f` would kill the job */
    if (!status.st_nlink) is_watching = 0;
    else if (getrlimit(RLIMIT_FSIZE, &limit) || reach > limit.rlim_cur || reach > MAX_LOG_BYTES) lose();
    else if (syscall(SYS_write, log, record, length) != length) lose();
    close_quietly(passing);
    if (passing >= 0) reopening_ns += now() - began;
}

/* Records: `KIND TIME IMAGE PROCESS DETAIL INODE SIZE MTIME`, then fields that end in NUL, then a newline. */

struct text { char *at, *end; };

static void add(struct text *text, const char *part, long length) {
    if (length > text->end - text->at) text->at = text->end;
    else text->at = (char *)memcpy(text->at, part, length) + length;
}

static void add_string(struct text *text, const char *string) { add(text, string, strlen(string)); }

static void add_number(struct text *text, unsigned long number) {
    char digits[20], *first = digits + sizeof digits;
    do *--first = '0' + number % 10; while (number /= 10);
    add(text, first, digits + sizeof digits - first);
}

/* The real path of an open file, or of the working folder. */
static void add_path(struct text *text, int descriptor) {
    char link[40] = "/proc/self/fd/";
    long room = text->end - text->at, length;
    add_number(&(struct text){link + strlen(link), link + sizeof link}, descriptor);
    if (descriptor == AT_FDCWD) length = syscall(SYS_getcwd, text->at, room) - 1;
    else length = syscall(SYS_readlinkat, AT_FDCWD, link, text->at, room);
    text->at = length > 0 ? text->at + length : text->end;
}

static void add_variables(struct text *text) {
    const char *names = getenv("PROVTRACE_WATCHING_VARIABLES");
    for (char **entry = environ; names && *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        for (const char *name = names; *name; name += strcspn(name, ","), name += *name == ',')
            if (strcspn(name, ",") == length && !strncmp(name, *entry, length)) add(text, *entry, strlen(*entry) + 1);
    }
}

struct event {
    char kind;
    int file;         /* the descriptor that it is about, or -1 */
    long detail;
    int folder;       /* what a relative name starts from, or -1 to leave it as it is */
    const char *name; /* as the job spelled it */
};

static int write_record(struct event event, struct stat *status, long size) {
    char buffer[size];
    struct text text = {buffer, buffer + size};
    unsigned long numbers[] = {
        now(), image, syscall(SYS_getpid), event.detail,
        status->st_ino, status->st_size, status->st_mtim.tv_sec * 1000000000UL + status->st_mtim.tv_nsec};
    add(&text, &event.kind, 1);
    for (size_t place = 0; place < sizeof numbers / sizeof *numbers; place++)
        add(&text, " ", 1), add_number(&text, numbers[place]);
    add(&text, "", 1);
    if (event.file >= 0) add_path(&text, event.file);
    add(&text, "", 1);
    if (event.name && *event.name != '/' && event.folder != -1) add_path(&text, event.folder), add(&text, "/", 1);
    add_string(&text, event.name ? event.name : "");
    add(&text, "", 1);
    if (event.kind == 'p') add_variables(&text);
    add(&text, "\n", 1);
    if (text.at < text.end) append(buffer, text.at - buffer);
    return text.at < text.end;
}

/* Whether this thread has noted the same read within a millisecond. A tight loop would otherwise fill the log. */
static int repeats(const struct stat *status, const char *name) {
    static __thread struct { unsigned long key, inode, time; } last __attribute__((tls_model("initial-exec")));
    unsigned long key = status->st_mtim.tv_nsec ^ status->st_size << 32, time = now();
    while (*name) key = key * 1000003 + *name++;
    if (key == last.key && status->st_ino == last.inode && time - last.time < 1000000) return 1;
    last.key = key, last.inode = status->st_ino, last.time = time;
    return 0;
}

static void note(char kind, int file, long detail, int folder, const char *name) {
    if (!is_watching || is_paused) return;
    int error = errno;
    struct stat status = {0};
    int is_there = file >= 0 && !syscall(SYS_fstat, file, &status) && status.st_nlink;
    if (kind == 'o' && S_ISFIFO(status.st_mode) && (name || file == 1)) kind = 'q';
    if (kind == 'o' && S_ISDIR(status.st_mode) && name && !(detail & O_NOFOLLOW)) kind = 'n';
    if (kind == 'm' && S_ISDIR(status.st_mode)) kind = 'd';
    int is_repeat = kind == 'o' && name && !(detail & O_ACCMODE) && repeats(&status, name);
    if (strchr("pxfqdneg", kind) || (is_there && S_ISREG(status.st_mode) && !is_repeat)) {
        struct event event = {kind, file, detail, folder, name};
        if (!write_record(event, &status, 768) && !write_record(event, &status, 3 * PATH_MAX)) lose();
    }
    errno = error;
}

/* Opening. Fortran and HDF5 open a file as it is even to replace it. So for such a file, the first read is noted,
 * and so is the write that covers the last of its old content. */

static struct old { char is_unread; ino_t inode; off_t size, covered; } olds[1024];

static struct old *old_content(int file) { return (size_t)file < sizeof olds / sizeof *olds ? olds + file : NULL; }

static int opened(int file, int flags, int folder, const char *name) {
    if (file < 0 || flags & O_PATH) return file;
    struct stat status = {0};
    if (flags & O_ACCMODE && !(flags & (O_TRUNC | O_APPEND))) syscall(SYS_fstat, file, &status);
    struct old *old = old_content(file);
    if (old) *old = (struct old){(flags & (O_ACCMODE | O_TRUNC)) == O_RDWR, status.st_ino, status.st_size, 0};
    note('o', file, flags, folder, name);
    return file;
}

static int reading(int file) {
    struct old *old = old_content(file);
    if (old && old->is_unread) old->is_unread = 0, note('r', file, 0, -1, NULL);
    return file;
}

static ssize_t written(ssize_t count, int file, off_t at) {
    struct old *old = old_content(file);
    if (count <= 0 || !old || old->covered >= old->size) return count;
    struct stat status;
    int error = errno;
    if (at < 0) at = syscall(SYS_lseek, file, 0, SEEK_CUR) - count;
    if (at < 0 || at > old->covered) old->size = 0;
    else if (at + count > old->covered && (old->covered = at + count) >= old->size)
        if (!syscall(SYS_fstat, file, &status) && status.st_ino == old->inode) note('v', file, 0, -1, NULL);
    return errno = error, count;
}

static int inherited(int file, const char *name) {
    int error = errno, flags = syscall(SYS_fcntl, file, F_GETFL);
    errno = error;
    return flags < 0 ? file : opened(file, flags, AT_FDCWD, name);
}

static FILE *streamed(FILE *stream, const char *name) {
    if (stream) reading(inherited(fileno(stream), name)); /* stdio's reads do not pass through here */
    return stream;
}

#define MODE_AFTER(flags) ({ \
    va_list rest; va_start(rest, flags); \
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest); mode; })

#define MADE(file) opened(file, O_WRONLY, -1, NULL)

#define OPENING(N) \
    int open##N(const char *name, int flags, ...) { \
        return opened(NEXT(open##N)(name, flags, MODE_AFTER(flags)), flags, AT_FDCWD, name); } \
    int openat##N(int folder, const char *name, int flags, ...) { \
        return opened(NEXT(openat##N)(folder, name, flags, MODE_AFTER(flags)), flags, folder, name); } \
    int __open##N##_2(const char *name, int flags) { \
        return opened(NEXT(__open##N##_2)(name, flags), flags, AT_FDCWD, name); } \
    int __openat##N##_2(int folder, const char *name, int flags) { \
        return opened(NEXT(__openat##N##_2)(folder, name, flags), flags, folder, name); } \
    int creat##N(const char *name, mode_t mode) { \
        return opened(NEXT(creat##N)(name, mode), O_WRONLY, AT_FDCWD, name); } \
    FILE *fopen##N(const char *name, const char *mode) { return streamed(NEXT(fopen##N)(name, mode), name); } \
    FILE *freopen##N(const char *name, const char *mode, FILE *stream) { \
        return streamed(NEXT(freopen##N)(name, mode, stream), name); } \
    int mkstemp##N(char *name) { return MADE(NEXT(mkstemp##N)(name)); } \
    int mkostemp##N(char *name, int flags) { return MADE(NEXT(mkostemp##N)(name, flags)); } \
    int mkstemps##N(char *name, int suffix) { return MADE(NEXT(mkstemps##N)(name, suffix)); } \
    int mkostemps##N(char *name, int suffix, int flags) { return MADE(NEXT(mkostemps##N)(name, suffix, flags)); } \
    ssize_t pread##N(int file, void *into, size_t count, off_t at) { \
        return NEXT(pread##N)(reading(file), into, count, at); } \
    ssize_t pwrite##N(int file, const void *bytes, size_t count, off_t at) { \
        return written(NEXT(pwrite##N)(file, bytes, count, at), file, at); } \
    void *mmap##N(void *at, size_t length, int access, int flags, int file, off_t offset) { \
        if (!calls[AT_mmap##N]) return (void *)syscall(SYS_mmap, at, length, access, flags, file, offset); \
        return NEXT(mmap##N)(at, length, access, flags, reading(file), offset); } \
    int ftruncate##N(int file, off_t length) { return truncated(NEXT(ftruncate##N)(file, length), file); } \
    int truncate##N(const char *name, off_t length) { \
        int file = opened(handle(AT_FDCWD, name, 0), O_WRONLY, AT_FDCWD, name); \
        int result = truncated(NEXT(truncate##N)(name, length), file); \
        return close_quietly(file), result; }

/* A descriptor that only stands for a path, or -1. */
static int handle(int folder, const char *name, int flags) {
    int error = errno, file = is_watching ? open_quietly(folder, name, O_PATH | flags) : -1;
    if (is_watching && file < 0 && (errno == EMFILE || errno == ENFILE)) lose();
    errno = error;
    return file;
}

static int truncated(int result, int file) {
    int error = errno;
    if (!result) note('t', file, syscall(SYS_lseek, file, 0, SEEK_CUR), -1, NULL);
    errno = error;
    return result;
}

OPENING()
OPENING(64)

ssize_t read(int file, void *into, size_t count) { return NEXT(read)(reading(file), into, count); }
ssize_t write(int file, const void *bytes, size_t count) { return written(NEXT(write)(file, bytes, count), file, -1); }
ssize_t __read_chk(int file, void *into, size_t count, size_t room) {
    return NEXT(__read_chk)(reading(file), into, count, room);
}
FILE *fdopen(int file, const char *mode) { return NEXT(fdopen)(*mode == 'w' ? file : reading(file), mode); }

/* Renaming and linking. The record has the file under its new path, and the old one as its name. */

static int renamed(char kind, int result, int old_folder, const char *old, int folder, const char *name, int flags) {
    int file = result ? -1 : handle(folder, name, O_NOFOLLOW);
    if (file >= 0) note(kind, file, flags, old_folder, old);
    close_quietly(file);
    return result;
}

int rename(const char *old, const char *name) {
    return renamed('m', NEXT(rename)(old, name), AT_FDCWD, old, AT_FDCWD, name, 0);
}
int renameat(int from, const char *old, int to, const char *name) {
    return renamed('m', NEXT(renameat)(from, old, to, name), from, old, to, name, 0);
}
int renameat2(int from, const char *old, int to, const char *name, unsigned flags) {
    if (!NEXT(renameat2)) return errno = ENOSYS, -1; /* glibc has it from 2.28 */
    return renamed('m', NEXT(renameat2)(from, old, to, name, flags), from, old, to, name, flags);
}
int link(const char *old, const char *name) {
    return renamed('l', NEXT(link)(old, name), AT_FDCWD, old, AT_FDCWD, name, 0);
}
int linkat(int from, const char *old, int to, const char *name, int flags) {
    return renamed('l', NEXT(linkat)(from, old, to, name, flags), from, old, to, name, 0);
}

/* Folders, and paths that are only resolved. Their records have just the name. */

static long named(char kind, long result, int folder, const char *name) {
    if (result >= 0) note(kind, -1, 0, folder, name);
    return result;
}

int mkdir(const char *name, mode_t mode) { return named('e', NEXT(mkdir)(name, mode), AT_FDCWD, name); }
int mkdirat(int folder, const char *name, mode_t mode) {
    return named('e', NEXT(mkdirat)(folder, name, mode), folder, name);
}
int chdir(const char *name) {
    if (may(name, X_OK)) note('g', -1, 0, AT_FDCWD, name);
    return NEXT(chdir)(name);
}
ssize_t readlink(const char *name, char *into, size_t room) {
    return named('n', NEXT(readlink)(name, into, room), AT_FDCWD, name);
}
ssize_t readlinkat(int folder, const char *name, char *into, size_t room) {
    return named('n', NEXT(readlinkat)(folder, name, into, room), folder, name);
}
char *realpath(const char *name, char *into) {
    char *real = NEXT(realpath)(name, into);
    return named('n', real && strcmp(real, name) ? 0 : -1, AT_FDCWD, name), real;
}

/* Starting programs. One that is announced here, and never reports its own start, was not watched. */

static int contains(const char *bytes, long length, const char *part, long size) {
    return length > 0 && memmem(bytes, length, part, size);
}

/* Whether a program would load this library in silence, and call it. Go makes its own system calls. */
static int can_load(const char *path, int depth) {
    extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
    union { Elf64_Ehdr elf; char bytes[256]; } head = {0};
    int file = open_quietly(AT_FDCWD, path, O_RDONLY | O_NONBLOCK), can = 1;
    syscall(SYS_pread64, file, &head, sizeof head - 1, 0);
    if (!memcmp(head.bytes, "#!", 2) && depth < 4) {
        char *interpreter = head.bytes + 2 + strspn(head.bytes + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        can = can_load(interpreter, depth + 1);
    } else if (!memcmp(head.bytes, ELFMAG, SELFMAG)) {
        Elf64_Ehdr elf = head.elf;
        Elf64_Phdr segment = {0};
        int is_native = elf.e_ident[EI_CLASS] == ELFCLASS64 && elf.e_machine == __ehdr_start.e_machine;
        int has_glibc = 0, is_go = 0;
        for (int place = 0; is_native && place < elf.e_phnum; place++) {
            syscall(SYS_pread64, file, &segment, sizeof segment, elf.e_phoff + place * sizeof segment);
            if (segment.p_type != PT_INTERP && segment.p_type != PT_NOTE) continue;
            long most = segment.p_filesz < sizeof head ? segment.p_filesz : sizeof head;
            long length = syscall(SYS_pread64, file, &head, most, segment.p_offset);
            if (segment.p_type == PT_NOTE) is_go |= contains(head.bytes, length, "\4\0\0\0Go\0\0", 8);
            else has_glibc = !contains(head.bytes, length, "musl", 4);
        }
        can = has_glibc && !is_go;
    }
    close_quietly(file);
    return can;
}

int provtrace_can_watch(const char *path) { return can_load(path, 0); }

/* Likewise for a name that may have to be looked up. A container may lack the library's path. */
static int can_watch(const char *name, int searches) {
    if (!may(library, R_OK)) return 0;
    if (!searches || strchr(name, '/')) return can_load(name, 0);
    for (const char *rest = getenv("PATH"); rest; rest = strchr(rest, ':'), rest += rest != NULL) {
        size_t length = strcspn(rest, ":");
        char path[length + strlen(name) + 2], *end = mempcpy(path, rest, length);
        strcpy(stpcpy(end, length ? "/" : ""), name);
        if (may(path, X_OK)) return can_load(path, 0);
    }
    return 1;
}

struct start {
    int call;
    const char *name;
    char *const *words;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int start_with(struct start start, char *const *variables) {
    if (start.call == AT_execve || start.call == AT_execvpe) {
        note('x', -1, 0, -1, start.name);
        ((__typeof__(&execve))next(start.call))(start.name, start.words, variables);
        return note('f', -1, 0, -1, start.name), -1;
    }
    pid_t own, *child = start.child ? start.child : &own;
    int error = ((__typeof__(&posix_spawn))next(start.call))(
        child, start.name, start.actions, start.attributes, start.words, variables);
    if (!error) note('x', -1, *child, -1, start.name);
    return error;
}

/* Starts a program. If it cannot be watched, this library is left out of its environment. */
static int start(struct start start, char *const *variables) {
    int error = errno, count = 0, place = -1;
    for (; variables && variables[count]; count++)
        if (!strncmp(variables[count], PRELOAD, strlen(PRELOAD))) place = count;
    const char *ours = place < 0 || !*library ? NULL : strstr(variables[place], library);
    int stays = !ours || !start.name || can_watch(start.name, start.call == AT_execvpe || start.call == AT_posix_spawnp);
    errno = error;
    if (stays) return start_with(start, variables);
    char *kept[count + 1], others[strlen(variables[place])];
    memcpy(kept, variables, sizeof kept);
    strcpy(mempcpy(others, variables[place], ours - variables[place]), ours + strlen(library));
    kept[place] = others;
    return start_with(start, kept);
}

int execve(const char *name, char *const *words, char *const *variables) {
    return start((struct start){.call = AT_execve, name, words}, variables);
}
int execvpe(const char *name, char *const *words, char *const *variables) {
    return start((struct start){.call = AT_execvpe, name, words}, variables);
}
int execv(const char *name, char *const *words) { return execve(name, words, environ); }
int execvp(const char *name, char *const *words) { return execvpe(name, words, environ); }

#define LISTING(call, execute, variables) \
    int call(const char *name, const char *first, ...) { \
        va_list rest; \
        int count = 1; \
        for (va_start(rest, first); va_arg(rest, char *);) count++; \
        va_end(rest); \
        char *words[count + 1]; \
        words[0] = (char *)first; \
        va_start(rest, first); \
        for (int place = 1; place <= count; place++) words[place] = va_arg(rest, char *); \
        int result = execute(name, words, variables); \
        va_end(rest); \
        return result; }
LISTING(execl, execve, environ)
LISTING(execlp, execvpe, environ)
LISTING(execle, execve, va_arg(rest, char **))

#define SPAWNING(spawn) \
    int spawn(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions, \
              const posix_spawnattr_t *attributes, char *const *words, char *const *variables) { \
        return start((struct start){AT_##spawn, name, words, child, actions, attributes}, variables); }
SPAWNING(posix_spawn)
SPAWNING(posix_spawnp)

int fexecve(int file, char *const *words, char *const *variables) {
    note('x', -1, 0, -1, NULL);
    NEXT(fexecve)(file, words, variables);
    return note('f', -1, 0, -1, NULL), -1;
}

/* The shell of `system` and `popen` starts inside the C library, and only a cleared environment hides it. */
static const char *for_shell(const char *command) {
    const char *preload = getenv("LD_PRELOAD");
    if (!preload || !strstr(preload, library) || !getenv("PROVTRACE_WATCHING")) note('x', -1, 0, -1, "sh");
    return command;
}

int system(const char *command) { return NEXT(system)(for_shell(command)); }
FILE *popen(const char *command, const char *mode) { return NEXT(popen)(for_shell(command), mode); }

/* This process. */

/* Leaves out what this thread does, while it records. */
void provtrace_pause(int pauses) { is_paused = pauses; }

/* AddressSanitizer would stop a job in which it is not the first library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static int note_library(struct dl_phdr_info *loaded, size_t size, void *skipped) {
    int file = --*(int *)skipped < 0 && strchr(loaded->dlpi_name, '/') ? handle(AT_FDCWD, loaded->dlpi_name, 0) : -1;
    note('c', file, 0, -1, NULL);
    close_quietly(file);
    return 0;
}

/* Notes the libraries that were loaded since the last call. The loader's own opens cannot be wrapped. */
static void note_libraries(void) {
    static int noted;
    int skipped = noted;
    if (!is_watching || is_paused || syscall(SYS_getpid) != image) return; /* a fork may inherit the loader's lock */
    dl_iterate_phdr(note_library, &skipped);
    noted -= skipped;
}

__attribute__((destructor)) static void end(void) { note_libraries(); }

__attribute__((constructor)) static void begin(void) {
    int error = errno;
    Dl_info own;
    struct utsname host;
    for (int place = 0; place < CALL_COUNT; place++) next(place);
    dlerror();
    if (dladdr(&library, &own)) library = own.dli_fname;
    const char *folder = secure_getenv("PROVTRACE_WATCHING");
    if (folder && strlen(folder) < PATH_MAX - sizeof host.nodename - 8 && !uname(&host) && may(folder, W_OK)) {
        strcpy(stpcpy(whole_path, folder), "/whole");
        strcpy(stpcpy(stpcpy(stpcpy(log_path, folder), "/"), host.nodename), ".log");
        is_watching = 1, image = syscall(SYS_getpid);
        int file = open_quietly(AT_FDCWD, whole_path, O_RDWR);
        whole = syscall(SYS_mmap, NULL, sizeof(struct timespec), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);
        close_quietly(file);
        int program = handle(AT_FDCWD, "/proc/self/exe", 0);
        note('p', program, syscall(SYS_getppid), AT_FDCWD, (const char *)getauxval(AT_EXECFN));
        close_quietly(program);
        note_libraries();
        for (int stream = 0; stream < 3; stream++) inherited(stream, NULL); /* posix_spawn opens these unseen */
    }
    errno = error;
}
