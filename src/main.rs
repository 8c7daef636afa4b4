fn main() {
    multibeam::main()
}
