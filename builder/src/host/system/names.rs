//! The names of what the base holds. Each list is separated by spaces.

/// The programs without which few builds get far. `doctor` names those that are missing.
pub(super) const ESSENTIAL_PROGRAMS: &str = "\
    sh bash awk sed grep find xargs cmp diff tar gzip make patch perl ar as ld";

/// The rest of what recipes run without declaring it: coreutils, binutils and their companions.
pub(super) const OTHER_PROGRAMS: &str = "\
    [ arch b2sum base32 base64 basename cat chgrp chmod chown cksum comm cp csplit cut date dd df \
    dirname du echo env expand expr factor false fmt fold groups head id install join link ln \
    logname ls md5sum mkdir mkfifo mknod mktemp mv nice nl nohup nproc numfmt od paste pathchk pr \
    printenv printf pwd readlink realpath rm rmdir seq sha1sum sha224sum sha256sum sha384sum \
    sha512sum shuf sleep sort split stat stty sum sync tac tail tee test timeout touch tr true \
    truncate tsort tty uname unexpand uniq unlink wc whoami yes \
    dash egrep fgrep nawk diff3 sdiff gunzip zcat gmake which hostname file getopt \
    bunzip2 bzcat bzip2 unxz unzip xz xzcat \
    getconf getent iconv ldconfig ldd locale \
    addr2line c++filt elfedit ld.bfd ld.gold nm objcopy objdump ranlib readelf size strings strip \
    pod2html pod2man pod2text podchecker prove shasum xsubpp";

/// The files from which `file` learns its formats, on one system or another.
pub(super) const MAGIC: &str = "/usr/share/misc/magic.mgc /usr/share/file/magic.mgc";

/// The headers of glibc and of Linux, for when no package database lists them.
pub(super) const LIBC_HEADERS: &str = "\
    a.out.h aio.h aliases.h alloca.h ar.h argp.h argz.h assert.h byteswap.h complex.h cpio.h \
    crypt.h ctype.h dirent.h dlfcn.h elf.h endian.h envz.h err.h errno.h error.h execinfo.h \
    fcntl.h features.h features-time64.h fenv.h fmtmsg.h fnmatch.h fpu_control.h fstab.h fts.h \
    ftw.h gconv.h getopt.h glob.h gnu-versions.h grp.h gshadow.h iconv.h ieee754.h ifaddrs.h \
    inttypes.h langinfo.h lastlog.h libgen.h libintl.h limits.h link.h locale.h malloc.h math.h \
    mcheck.h memory.h mntent.h monetary.h mqueue.h netdb.h nl_types.h nss.h obstack.h paths.h \
    poll.h printf.h proc_service.h pthread.h pty.h pwd.h re_comp.h regex.h regexp.h resolv.h \
    sched.h search.h semaphore.h setjmp.h sgtty.h shadow.h signal.h spawn.h stab.h stdbit.h \
    stdc-predef.h stdint.h stdio.h stdio_ext.h stdlib.h string.h strings.h syscall.h sysexits.h \
    syslog.h tar.h termio.h termios.h tgmath.h thread_db.h threads.h time.h ttyent.h uchar.h \
    ucontext.h ulimit.h unistd.h utime.h utmp.h utmpx.h values.h wait.h wchar.h wctype.h \
    wordexp.h arpa bits finclude gnu net netash netatalk netax25 neteconet netinet netipx netiucv \
    netpacket netrom netrose nfs protocols rpc/netdb.h scsi sys \
    asm asm-generic linux misc mtd rdma sound video xen";

/// The start of each name among glibc's libraries and start-up files, likewise.
pub(super) const LIBC_LIBRARIES: &str = "\
    Mcrt1. Scrt1. crt1. crti. crtn. gcrt1. grcrt1. rcrt1. libBrokenLocale. libanl. libc. \
    libc_nonshared. libcrypt. libdl. libg. libm. libm-2. libmcheck. libmvec. libmvec_nonshared. \
    libnss_dns. libnss_files. libpthread. libpthread_nonshared. libresolv. librt. libthread_db. \
    libutil.";

/// The parts of Python's library that are large, or are not its own.
pub(super) const UNWANTED_PYTHON: &str = "\
    site-packages dist-packages test tests idlelib tkinter turtledemo ensurepip pydoc_data";
