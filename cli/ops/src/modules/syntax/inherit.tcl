set hstore_next {}
foreach hstore_folder [lreverse [split $::env(MODULEPATH) :]] {
    set hstore_file [file join $hstore_folder $hstore_name]
    if {[file isfile $hstore_file]} {
        set hstore_channel [open $hstore_file]
        if {![string match "*Written by hstore*" [read $hstore_channel 64]]} {set hstore_next $hstore_file}
        close $hstore_channel
    }
}
if {$hstore_next ne {}} {
    set ::ModulesCurrentModulefile $hstore_next
    source $hstore_next
} elseif {[module-info mode load]} {
    error "the vendor's module $hstore_name is not on MODULEPATH"
}
