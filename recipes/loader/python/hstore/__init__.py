"""The Python side of hstore: it evaluates recipes, and runs their build phases.

Each part imports only those above it:

    channel     the pipe to hstore
    version     versions and their order
    tools       files, programs and variables
    spec        abstract and concrete specs
    recipe      directives, and what follows from them
    build       concrete packages, builders, phases and the build environment
    api         `spack.package`, and the private names of Spack that recipes use
    loading     imports recipes, and evaluates them for the index
    job         runs a build
"""
